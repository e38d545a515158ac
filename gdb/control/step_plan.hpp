#pragma once

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// Gives the Stepper the stops that are its own, and shows where a step has ended. That includes `stepi` and the like.
class StepPlan final : public Plan {
public:
    explicit StepPlan(const PlanParts& parts) : parts_(parts) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    std::optional<Verdict> carry_on() override;
    // At a Python line or in a kernel, in the thread that is selected.
    Verdict on_arrival() { return unless_over(parts_.stepper.on_arrival(parts_.selection.view())); }
    // After any stop that is shown.
    void cancel();

private:
    Verdict on_step(const Stop& stop);
    std::optional<Verdict> follow_launch();
    Verdict on_kernels_start(const Stop& stop);
    bool select_awaited_kernel(ThreadNumber launcher);
    Verdict on_entry_trap(const Stop& stop);
    Verdict unless_over(Stepper::Move move);
    bool has_ended(ThreadNumber thread);

    const PlanParts& parts_;
    std::string returned_value_;
};

}  // namespace pycudadbg::gdb
