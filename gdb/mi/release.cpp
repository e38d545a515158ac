#include "gdb/mi/release.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "core/process/child.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::gdb {

void make_debugger_let_go(core::ProcessId pid, const std::function<void()>& wait_for_debugger) {
    kill(core::number(pid), SIGSTOP);
    wait_for_debugger();
    kill(core::number(pid), SIGCONT);
}

void release_from_orphaned_debugger(core::ProcessId pid, std::chrono::seconds patience) {
    const auto is_released_within = [pid](std::chrono::milliseconds limit) {
        core::wait_while([pid] { return core::tracer_of(pid).has_value(); }, limit, std::chrono::milliseconds(10));
        return !core::tracer_of(pid);
    };
    // If the process was stopped, the debugger leaves at once, and signals would only upset its shell.
    if (!is_released_within(std::chrono::milliseconds(300)))
        make_debugger_let_go(pid, [&] { is_released_within(patience); });
}

void release_gpu(core::ProcessId pid, const std::string& debugger, std::chrono::seconds patience) {
    if (!core::uses_gpu(pid)) return;
    // Long enough for it to replace a debugger that hangs as it attaches.
    core::ask({core::link_target("/proc/self/exe"),
               {"attach", "--batch", "--debugger", debugger, std::to_string(core::number(pid))},
               core::Environment::current(),
               "."},
              4 * patience);
}

}  // namespace pycudadbg::gdb
