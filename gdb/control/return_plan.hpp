// cuda-gdb lets the program run as it attaches. So that a stop outlasts that, its thread waits in a loop in the
// runtime.
#pragma once

#include <chrono>

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

class WaitingThread {
public:
    // Sends it to the loop.
    WaitingThread(const PlanParts& parts, const core::Libraries& libraries, ThreadNumber thread);

    [[nodiscard]] core::Address home() const { return home_; }
    // Its next instruction takes it home.
    void release() const { aim_at(home_); }

private:
    void aim_at(core::Address next) const;

    core::ProcessId pid_;
    core::Address home_;
    core::Address exit_;
};

// Brings it home, once the kernels that were launched before the stop have had time to end. It is stepped there, as the
// debugger takes a thread past a breakpoint only where it has seen that thread stop.
class ReturnPlan final : public Errand {
public:
    ReturnPlan(const PlanParts& parts, const WaitingThread& waiting, ThreadNumber thread)
        : parts_(parts), waiting_(waiting), thread_(thread) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    std::optional<Verdict> carry_on() override;
    [[nodiscard]] bool is_done() const override { return is_done_; }
    void wait() override;

private:
    using Clock = std::chrono::steady_clock;

    const PlanParts& parts_;
    const WaitingThread& waiting_;
    ThreadNumber thread_;
    Clock::time_point start_ = Clock::now();
    bool is_waiting_for_kernels_ = true;
    bool is_look_due_ = false;
    bool is_done_ = false;
};

}  // namespace pycudadbg::gdb
