#pragma once

#include "gdb/control/breakpoint_plan.hpp"

namespace pycudadbg::gdb {

// Explains the trap of a warp that has met a compiled condition. Each of its lanes that did is a hit of its own.
class ConditionPlan final : public Plan {
public:
    ConditionPlan(const PlanParts& parts, BreakpointPlan& breakpoint_plan)
        : parts_(parts), breakpoint_plan_(breakpoint_plan) {}

    std::optional<Verdict> explain(const Stop& stop) override;

    // For `continue`: the same stop is taken again, for the next lane.
    void keep_remaining_lanes();
    // For a step, which moves them all.
    void drop_remaining_lanes() { hit_ = {}; }

private:
    const PlanParts& parts_;
    BreakpointPlan& breakpoint_plan_;
    Stop stop_;
    ConditionTraps::Hit hit_;
};

}  // namespace pycudadbg::gdb
