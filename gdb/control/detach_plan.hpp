#pragma once

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// Stops the program with no SIGSTOP of ours on its way, as that would stop it for good once the debugger had left.
class DetachPlan final : public Errand {
public:
    explicit DetachPlan(const PlanParts& parts) : parts_(parts) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    std::optional<Verdict> carry_on() override;
    [[nodiscard]] bool is_done() const override;
    void wait() override { parts_.loop.run_once(); }
    [[nodiscard]] bool has_process_ended() const { return has_process_ended_; }

private:
    const PlanParts& parts_;
    bool has_process_ended_ = false;
};

}  // namespace pycudadbg::gdb
