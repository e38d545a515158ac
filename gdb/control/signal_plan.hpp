#pragma once

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// What has been shown of a process's crashes. It outlives the debugger that showed them.
struct CrashHistory {
    struct Crash {
        std::string signal;
        core::Address pc;
        bool was_sent = false;  // Otherwise it comes again whenever that instruction runs.
    };

    std::optional<Crash> last;
    bool expects_repeat = false;
    bool has_gpu_fault = false;
};

// Explains signals: our own interrupts, the program's crashes, and the GPU's faults.
class SignalPlan final : public Plan {
public:
    SignalPlan(const PlanParts& parts, CrashHistory& crashes) : parts_(parts), crashes_(crashes) {}

    std::optional<Verdict> explain(const Stop& stop) override;
    // Selects the thread that the user will want to see.
    StopCause interruption(const std::optional<GpuThread>& gpu, std::string detail = {});

private:
    Verdict on_interrupt(const Stop& stop);
    Verdict on_signal(const Stop& stop);
    Verdict on_gpu_fault(const Stop& stop);
    core::KernelFault read_fault(const Stop& stop);
    Verdict pass_to_program();
    std::string meaning_of(const Stop& stop);

    const PlanParts& parts_;
    CrashHistory& crashes_;
};

}  // namespace pycudadbg::gdb
