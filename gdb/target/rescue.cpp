#include "gdb/target/rescue.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "core/process/proc.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::gdb {

void remove_abandoned_breakpoints(core::ProcessId pid, const std::vector<core::LibraryPointer>& libraries) {
    const core::Descriptor memory(open(core::proc_path(pid, "mem").c_str(), O_RDWR | O_CLOEXEC));
    for (const auto& library : libraries) {
        for (const char* name : {".text", ".plt", ".plt.sec", ".plt.got"}) {
            const auto [address, original] = library->file().section(name);
            const auto start = static_cast<off_t>(library->load_bias() + address);
            std::string loaded(original.size(), '\0');
            if (pread(memory.get(), loaded.data(), loaded.size(), start) != std::ssize(loaded)) continue;
            for (std::size_t at = 0; (at = loaded.find(processor::breakpoint_instruction, at)) != std::string::npos;
                 ++at) {
                if (original[at] != loaded[at] &&
                    pwrite(memory.get(), &original[at], 1, start + static_cast<off_t>(at)) != 1)
                    return;
            }
        }
    }
}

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

}  // namespace pycudadbg::gdb
