#pragma once

#include <chrono>

#include "core/util/ids.hpp"

namespace pycudadbg::gdb {

// Tells a debugger that hangs from one that is busy, or is rightly waiting for the program.
class Watchdog {
public:
    enum class Awaited {
        nothing,
        answer,   // Of a command that needs only the debugger, or to an interrupt.
        program,  // It runs, or may: the user's expression can call into it.
    };

    static constexpr std::chrono::milliseconds period{500};

    Watchdog(core::ProcessId debugger, core::ProcessId program, std::chrono::seconds patience)
        : debugger_(debugger), program_(program), patience_(patience) {}

    void saw_progress() { idle_ = busy_ = {}; }

    // Call it once a period. Time is counted in calls, so that a suspended launcher loses none.
    [[nodiscard]] bool is_hung(Awaited awaited);

private:
    [[nodiscard]] bool program_waits_for_debugger() const;

    core::ProcessId debugger_;
    core::ProcessId program_;
    std::chrono::seconds patience_;
    std::chrono::milliseconds idle_{};
    std::chrono::milliseconds busy_{};
    std::uint64_t ticks_ = 0;
};

}  // namespace pycudadbg::gdb
