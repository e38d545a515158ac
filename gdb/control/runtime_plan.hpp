#pragma once

#include "gdb/control/breakpoint_plan.hpp"
#include "gdb/control/plan_parts.hpp"
#include "gdb/control/step_plan.hpp"

namespace pycudadbg::gdb {

// Explains a trap in our runtime, which has first said why: for a stop in Python, an error, or a new library.
class RuntimePlan final : public Plan {
public:
    RuntimePlan(const PlanParts& parts, BreakpointPlan& breakpoint_plan, StepPlan& step_plan)
        : parts_(parts), breakpoint_plan_(breakpoint_plan), step_plan_(step_plan) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    // For a thread that is about to trap.
    void expect(core::OsThreadId thread, StopCause cause) { expected_[thread] = std::move(cause); }

private:
    Verdict on_python_stop(ThreadNumber thread, PythonStop stop);

    const PlanParts& parts_;
    BreakpointPlan& breakpoint_plan_;
    StepPlan& step_plan_;
    std::map<core::OsThreadId, StopCause> expected_;
};

}  // namespace pycudadbg::gdb
