#pragma once

#include "gdb/control/evaluation_plan.hpp"

namespace pycudadbg::gdb {

// An evaluation in a thread that has stopped in compiled code, which is sent to the agent by an injected call. It takes
// that call's last instruction as a step, so that the debugger knows it to be at its stop again, and not about to hit
// the breakpoint there.
class VisitPlan final : public EvaluationPlan {
public:
    // `exit` is that last instruction.
    VisitPlan(const PlanParts& parts, ThreadNumber thread, Fields request, core::Address exit);

    std::optional<Verdict> explain(const Stop& stop) override;
    std::optional<Verdict> carry_on() override;

private:
    bool is_back(const Stop& stop) override;
    bool is_at(core::Address pc, std::uint64_t stack_pointer);

    const PlanParts& parts_;
    ThreadNumber thread_;
    core::Address exit_;
    std::optional<int> breakpoint_;
    processor::Registers home_;
};

}  // namespace pycudadbg::gdb
