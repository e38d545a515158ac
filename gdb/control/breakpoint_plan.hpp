#pragma once

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// Explains a hit of one of the user's breakpoints: a stop, a log message, or one that does not count yet.
class BreakpointPlan final : public Plan {
public:
    explicit BreakpointPlan(const PlanParts& parts) : parts_(parts) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    // For a hit that has been counted, in the thread that is selected.
    Verdict on_hit(int number, std::string detail);

private:
    Verdict on_throw();

    const PlanParts& parts_;
};

}  // namespace pycudadbg::gdb
