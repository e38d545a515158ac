// Launches and waits, read from the arguments of the calls that make them.
#pragma once

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {

struct KernelLaunch {
    std::uint64_t handle;
    call_log::Dimensions grid;
    call_log::Dimensions block;
    std::uint32_t shared_memory;
    std::uint64_t stream;
};

inline bool launches_kernel(Role role) { return role == Role::launch_kernel || role == Role::launch_configured_kernel; }

inline bool is_launch_or_wait(Role role) {
    return launches_kernel(role) || role == Role::launch_graph || role == Role::wait_for_stream ||
           role == Role::wait_for_context;
}

// What a stream argument of 0 means to this entry point, or else the stream itself.
std::uint64_t explicit_stream(const EntryPoint& entry, std::uint64_t stream);

KernelLaunch kernel_launch_in(const EntryPoint& entry, const Arguments& arguments);

// For any launch or wait, before it is made.
call_log::Launch describe_launch(const EntryPoint& entry, const Arguments& arguments);

// For a debugger: keeps the caller in its launch until the kernel has ended, and says whether it has. A collective
// waits for other ranks, so neither that nor what is queued behind one is waited for. Nor is a kernel of glue, such as
// PyTorch's, unless the launcher asks for that.
class LaunchBlocker {
public:
    // Before the launch.
    LaunchBlocker(const call_log::Launch& launch, const Arguments& arguments, call_log::CallLog& log);
    [[nodiscard]] bool wait() const;

private:
    std::uint64_t stream_;
    bool blocks_;
};

}  // namespace pycudadbg::runtime
