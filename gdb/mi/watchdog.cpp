#include "gdb/mi/watchdog.hpp"

#include <fmt/core.h>

#include "core/process/proc.hpp"

namespace pycudadbg::gdb {

bool Watchdog::is_hung(Awaited awaited) {
    // Reading a large library's symbols can take minutes, but not for ever.
    constexpr int busy_allowance = 20;

    if (awaited == Awaited::nothing || (awaited == Awaited::program && !program_waits_for_debugger())) {
        saw_progress();
        return false;
    }
    const std::uint64_t ticks = core::processor_ticks(debugger_);
    idle_ = std::exchange(ticks_, ticks) == ticks ? idle_ + period : std::chrono::milliseconds{};
    if (awaited == Awaited::answer) busy_ += period;
    return idle_ >= patience_ || busy_ >= busy_allowance * patience_;
}

bool Watchdog::program_waits_for_debugger() const {
    const auto children = core::proc_path(debugger_, fmt::format("task/{}/children", core::number(debugger_)));
    if (!core::read_file(children).value_or("").empty()) return false;  // It is running a shell command.

    if (program_ == core::no_process) return true;
    const std::string states = core::thread_states(program_);
    return states.find('t') != std::string::npos || states.find_first_not_of('Z') == std::string::npos;
}

}  // namespace pycudadbg::gdb
