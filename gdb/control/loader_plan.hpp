#pragma once

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// In a process that has no runtime of ours, learns of libraries from a breakpoint in the dynamic loader.
class LoaderPlan final : public Plan {
public:
    LoaderPlan(const PlanParts& parts, core::Libraries& libraries, Symbols& symbols)
        : parts_(parts), libraries_(libraries), symbols_(symbols) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    void watch();
    [[nodiscard]] bool is_watching() const { return breakpoint_.has_value(); }

private:
    const PlanParts& parts_;
    core::Libraries& libraries_;
    Symbols& symbols_;
    std::optional<int> breakpoint_;
    bool is_greeting_driver_ = false;
};

}  // namespace pycudadbg::gdb
