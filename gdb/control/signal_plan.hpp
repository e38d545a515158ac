#pragma once

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// Explains signals: our own interrupts, the program's crashes, and the GPU's faults.
class SignalPlan final : public Plan {
public:
    SignalPlan(const PlanParts& parts, const std::unique_ptr<core::CallLogReader>& call_log)
        : parts_(parts), call_log_(call_log) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    // Selects the thread that the user will want to see.
    StopCause interruption(const std::optional<GpuThread>& gpu, std::string detail = {});
    [[nodiscard]] bool has_shown_crash() const { return last_crash_.has_value(); }
    // The crash handler is about to raise its signal again.
    void expect_repeat() { expects_repeat_ = has_shown_crash(); }

private:
    struct Crash {
        std::string signal;
        core::Address pc;
    };

    Verdict on_interrupt(const Stop& stop);
    Verdict on_signal(const Stop& stop);
    Verdict on_gpu_fault(const Stop& stop);
    Verdict pass_to_program();
    std::string meaning_of(const Stop& stop);

    const PlanParts& parts_;
    const std::unique_ptr<core::CallLogReader>& call_log_;
    std::optional<Crash> last_crash_;
    bool expects_repeat_ = false;
};

}  // namespace pycudadbg::gdb
