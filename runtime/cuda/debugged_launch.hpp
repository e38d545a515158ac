#pragma once

#include "runtime/cuda/launches.hpp"

namespace pycudadbg::runtime {

// What `run` adds to a launch or a graph's replay. If a kernel holds a breakpoint, the debugger is sent for, or a copy
// that has the condition compiled in takes its place.
//
// The caller may also be kept in its launch until the kernel has ended, so that a stop shows it there. A collective
// waits for other ranks, so neither that nor what is queued behind one is waited for.
class DebuggedLaunch {
public:
    // Before the launch.
    DebuggedLaunch(const EntryPoint& entry, const call_log::Launch& launch, const Arguments& arguments,
                   call_log::CallLog& log);

    // The handle to launch in place of the program's, or 0.
    [[nodiscard]] std::uint64_t substitute() const { return substitute_; }

    // After the launch. Says whether the kernel is known to have ended.
    [[nodiscard]] bool finish(int result) const;

private:
    // Says whether it should block, for its breakpoints or for cuda-gdb.
    bool follow_orders(const KernelLaunch& kernel, std::uint64_t context, const Arguments& arguments);
    void decide_on_blocking(const call_log::Launch& launch, bool is_wanted);
    void wait_while_launches_are_held();
    void wait_for_earlier_launches(const call_log::Launch& launch) const;

    call_log::CallLog& log_;
    std::uint64_t stream_;
    std::uint64_t substitute_ = 0;
    bool needs_debugger_ = false;
    bool blocks_ = false;
    bool is_counted_ = false;  // Among those under way.
};

}  // namespace pycudadbg::runtime
