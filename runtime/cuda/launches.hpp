// Launches and waits, read from the arguments of the calls that make them.
#pragma once

#include <ctime>

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {

struct KernelLaunch {
    std::uint64_t handle;
    call_log::Dimensions grid;
    call_log::Dimensions block;
    std::uint32_t shared_memory;
    std::uint64_t stream;
    void** parameters;
    void** extra;
};

using call_log::volume_of;

inline bool launches_kernel(Role role) {
    return role == Role::launch_kernel || role == Role::launch_cooperative_kernel ||
           role == Role::launch_configured_kernel;
}

inline bool is_launch_or_wait(Role role) {
    return launches_kernel(role) || role == Role::launch_graph || role == Role::wait_for_stream ||
           role == Role::wait_for_context;
}

inline std::uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time{};
    clock_gettime(clock, &time);
    return time.tv_sec * 1'000'000'000ULL + time.tv_nsec;
}

std::uint64_t current_context();
// A stream's work runs in that stream's context, whichever is current.
std::uint64_t context_of(std::uint64_t stream);
int current_device();

// What a stream argument of 0 means to this entry point, or else the stream itself.
std::uint64_t explicit_stream(const EntryPoint& entry, std::uint64_t stream);

// The same for the stream of a call that queues work or waits for it.
std::uint64_t stream_of(const EntryPoint& entry, const Arguments& arguments);

KernelLaunch kernel_launch_in(const EntryPoint& entry, const Arguments& arguments);

// For any launch or wait, before it is made.
call_log::Launch describe_launch(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

// Gives its place in the ring of launches.
std::uint64_t log_launch(const call_log::Launch& launch, call_log::CallLog& log);
void log_return(std::uint64_t sequence, int result, bool has_ended, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
