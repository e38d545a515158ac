#pragma once

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// At the bottom of the stack, it explains all that no other plan has.
class BasePlan final : public Plan {
public:
    BasePlan(const PlanParts& parts, std::function<void(const Stop&)> on_end)
        : parts_(parts), on_end_(std::move(on_end)) {}

    std::optional<Verdict> explain(const Stop& stop) override;

private:
    const PlanParts& parts_;
    std::function<void(const Stop&)> on_end_;
};

}  // namespace pycudadbg::gdb
