#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/commands/debugging.hpp"
#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

// Root may debug everyone's.
std::vector<core::ProcessId> users_pythons() {
    auto pids = core::all_processes();
    std::erase_if(pids, [](core::ProcessId pid) {
        const bool is_users =
            getuid() == 0 || core::status_field(pid, "Uid").starts_with(fmt::format("{}\t", getuid()));
        return !is_users || !core::is_python(pid);
    });
    return pids;
}

core::Message listing_of(const std::vector<core::ProcessId>& pids) {
    std::string text = fmt::format("{:>8} {:>8}  {}\n", "PID", "Parent", "Command");
    for (const core::ProcessId pid : pids) {
        const std::string notebook = core::notebook_of(pid);
        text += fmt::format("{:>8} {:>8}  {}\n", core::number(pid), core::status_field(pid, "PPid"),
                            notebook.empty() ? core::short_command_line_of(pid) : "Jupyter kernel of " + notebook);
    }
    return {text};
}

core::ProcessId pick_process(bool has_prompt) {
    const auto pids = users_pythons();
    if (pids.empty())
        throw core::FatalError(core::error("ptrace.no-such-process", "you have no Python process running",
                                           "start one with `pycudadbg run`"));
    const core::Descriptor terminal(has_prompt ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1);
    TextOutput(terminal ? terminal.get() : STDERR_FILENO).show(listing_of(pids));
    while (terminal) {
        core::write_all(terminal.get(),
                        pids.size() == 1 ? fmt::format("Attach to [{}]: ", core::number(pids.front())) : "Attach to: ");
        const auto line = core::read_some(terminal.get());
        if (!line) break;
        if (pids.size() == 1 && core::trim(*line).empty()) return pids.front();
        const core::ProcessId chosen{core::parse_number<int>(core::trim(*line)).value_or(0)};
        if (std::ranges::count(pids, chosen) > 0) return chosen;
        core::write_all(terminal.get(), "Type a PID from the list, or Ctrl-D to leave.\n");
    }
    throw core::FatalError(
        core::error("usage.invalid", "no process was chosen", "give its id: `pycudadbg attach PID`"));
}

}  // namespace

int execute(const AttachOptions& options) {
    const auto describe = [&](gdb::JobOptions& job, bool has_prompt) {
        job.program = core::process_of(options.pid == 0 ? pick_process(has_prompt) : core::ProcessId{options.pid});
        job.stop_at_start = !options.names_a_stop();
        // A batch that only shows where the program is has no use for it.
        job.loads_agent = has_prompt || options.names_a_stop() || !options.commands.empty();
        return true;
    };
    const JobTitle title{fmt::format("pid-{}", options.pid), core::short_command_line_of(core::ProcessId{options.pid})};
    return Debugging(options, title).to_end(describe);
}

}  // namespace pycudadbg::cli
