#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/stack/printer.hpp"
#include "core/util/text.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb::handlers {
namespace {

void switch_to(CommandContext& context, ProcessNumber process) {
    if (!context.job.ask(request::ViewProcess{process})) return;
    // In the editor, a session keeps to its own process.
    const FrameId frame =
        process == context.focus.process() ? context.focus.frame() : context.job.stop_of(process).value().frame;
    context.move_to(context.job.ask(request::ReadStack{frame}), true);
}

}  // namespace

void list_processes(CommandContext& context, std::string_view /*arguments*/) {
    const core::TextStyle style{.folder = context.job.folder()};
    std::vector<ProcessListed::Entry> entries;
    for (const ProcessSummary& process : context.job.ask(request::ListProcesses{})) {
        const std::string state = process.stopped_at     ? "stopped in " + core::describe(*process.stopped_at, style)
                                  : process.has_debugger ? "running"
                                                         : "running, with no debugger";
        entries.push_back({process.label, process.pid, process.label.number == context.focus.process(), state,
                           core::short_command_line_of(process.pid)});
    }
    context.show(ProcessListed{std::move(entries)});
}

void process(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) return list_processes(context, arguments);
    const auto [word, rest] = core::split_word(arguments);
    if (word != "rank") return switch_to(context, ProcessNumber{number_argument(arguments, 1)});
    const int rank = number_argument(rest, 0);
    const auto all = context.job.ask(request::ListProcesses{});
    const auto found = std::ranges::find_if(all, [&](const ProcessSummary& each) { return each.label.rank == rank; });
    if (found == all.end()) throw not_found(fmt::format("there is no rank {}", rank), "`info processes` lists them");
    switch_to(context, found->label.number);
}

}  // namespace pycudadbg::gdb::handlers
