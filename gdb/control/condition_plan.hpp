#pragma once

#include "gdb/control/breakpoint_plan.hpp"

namespace pycudadbg::gdb {

// Shows a warp that waits at a compiled condition, at any stop that would otherwise be passed. Each of its lanes that
// met the condition is a hit of its own.
class ConditionPlan final : public Plan {
public:
    ConditionPlan(const PlanParts& parts, BreakpointPlan& breakpoint_plan)
        : parts_(parts), breakpoint_plan_(breakpoint_plan) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    std::optional<Verdict> carry_on() override;

    // Before a resume. If a hit is waiting, this stop is taken again for it, and nothing runs.
    void keep_stop_for_next_hit();
    // For a step, which moves them all.
    void drop_remaining_lanes() { hit_.lanes = 0; }

private:
    struct Hit {
        int breakpoint = 0;
        GpuThread member;
        CodePlace place;
        std::uint32_t lanes = 0;  // Those that have yet to be shown.
    };

    [[nodiscard]] ConditionTraps& traps() const { return parts_.kernels.conditions().traps(); }
    [[nodiscard]] std::optional<ConditionTraps::Warp> waiting_warp() const;
    bool take_waiting_warp();
    void on_unseen_warp(const ConditionTraps::Warp& warp);

    const PlanParts& parts_;
    BreakpointPlan& breakpoint_plan_;
    Hit hit_;
    int misses_in_a_row_ = 0;
};

}  // namespace pycudadbg::gdb
