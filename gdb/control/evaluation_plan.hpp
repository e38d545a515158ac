#pragma once

#include <functional>

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// Has the agent run code in the thread that it holds. That thread runs alone at first. Python code can need the
// others, if only to hand back the GIL, so they are let go too when it takes long: first to their next Python line,
// then as far as a breakpoint, and past that only if the expression is stuck without them.
class EvaluationPlan : public Errand {
public:
    // Throws core::RequestError if the request is too long.
    EvaluationPlan(const PlanParts& parts, ThreadNumber thread, Fields request);

    std::optional<Verdict> explain(const Stop& stop) override;
    std::optional<Verdict> carry_on() override;
    [[nodiscard]] bool is_done() const override { return outcome_.has_value(); }
    void wait() override;
    // Throws core::RequestError if the code raised, or had to be left: the debugger then has a stop to report.
    Fields result();

protected:
    // Whether its thread has done, and is where it is to stay.
    virtual bool is_back(const Stop& stop);

private:
    using Clock = std::chrono::steady_clock;
    enum class Outcome { answered, left };

    bool can_pass(const Stop& stop);
    bool on_hold();
    void on_breakpoint(const Stop& stop);
    void review();
    void cancel();
    bool run_alone();
    void let_others_run();
    void pass(const Stop& stop);
    void tell_of_others();

    const PlanParts& parts_;
    ThreadNumber thread_;
    core::OsThreadId os_thread_;
    std::optional<Outcome> outcome_;
    bool is_alone_ = false;
    bool have_others_run_ = false;
    bool is_being_held_ = false;  // The deadline has passed, and we have asked for a stop.
    Agent::Hold hold_ = Agent::Hold::at_any_event;
    std::uint64_t ticks_ = 0;  // Of its thread, at the last review.
    int reviews_with_stop_held_ = 0;
    bool is_review_due_ = false;
    int cancellations_ = 0;
    std::optional<Clock::time_point> deadline_;
    std::set<int> passed_;
    core::EventLoop::Watch reviewing_;
};

}  // namespace pycudadbg::gdb
