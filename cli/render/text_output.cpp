#include "cli/render/text_output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/render/columns.hpp"
#include "core/cuda/blame_text.hpp"
#include "core/numbers/bad_number.hpp"
#include "core/process/proc.hpp"
#include "core/process/ranks.hpp"
#include "core/stack/handoffs.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

using Ink = core::TextStyle::Ink;
using gdb::StopReason;

constexpr std::size_t longest_source_line = 400;

bool wants_colour(int descriptor) {
    const auto environment = core::Environment::current();
    return isatty(descriptor) != 0 && environment.get("NO_COLOR").empty() && environment.get("TERM") != "dumb";
}

std::string printable_lines(std::string_view text) {
    std::string result;
    for (const auto line : core::split(text, '\n')) result += core::printable(line) + '\n';
    return result;
}

std::string whereabouts(const gdb::View& view, bool is_only_warp = false) {
    std::string process = describe(view.process, view.pid);
    if (!process.empty()) process += ", ";
    if (!view.gpu) return fmt::format("{}thread {}", process, core::number(view.thread));
    return fmt::format("{}block ({}) {}thread ({})", process, core::join(view.gpu->block, ","),
                       is_only_warp ? "in the warp of " : "", core::join(view.gpu->thread, ","));
}

std::string heading_of(const gdb::SnapshotShown& shown) {
    const core::ProcessSnapshot& process = shown.process;
    std::vector<core::ProcessId> pids{process.pid};
    std::set<int> ranks;
    if (process.rank) ranks.insert(*process.rank);
    for (const core::ProcessSnapshot* other : shown.alike) {
        pids.push_back(other->pid);
        if (other->rank) ranks.insert(*other->rank);
    }
    const std::string in_ranks =
        ranks.empty() ? "" : fmt::format(" (rank{} {})", ranks.size() > 1 ? "s" : "", core::describe_ranks(ranks));
    if (pids.size() == 1)
        return fmt::format("Process {}{}: {}", core::number(process.pid), in_ranks,
                           core::printable(process.command_line));
    return fmt::format("Processes {}{} are all here, like the first: {}", core::join(pids, ", "), in_ranks,
                       core::printable(process.command_line));
}

std::string describe_idle_threads(std::vector<std::string> names) {
    if (names.empty()) return {};
    const std::size_t count = names.size();
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return fmt::format("{} idle thread{} of libraries: {}\n\n", count, count == 1 ? "" : "s", core::first_few(names));
}

std::string headline(const gdb::Stopped& stopped) {
    switch (stopped.cause.reason) {
        case StopReason::entry: return "Stopped before the program's first line";
        case StopReason::breakpoint:
            return stopped.cause.breakpoint ? fmt::format("Breakpoint {}", *stopped.cause.breakpoint) : "Breakpoint";
        case StopReason::step: return "Stepped";
        case StopReason::interrupt: return "Interrupted";
        case StopReason::signal: return stopped.cause.signal;
        case StopReason::exception: return "Exception";
        case StopReason::test_failure: return "Test failed";
        case StopReason::cuda_fault: return "GPU fault";
        case StopReason::cuda_error: return "CUDA error";
        case StopReason::bad_number: return core::printable(stopped.cause.detail);
    }
    return {};
}

}  // namespace

TextOutput::TextOutput(int descriptor, bool is_prompt) : descriptor_(descriptor), is_prompt_(is_prompt) {
    std::error_code ignored;
    style_ = {wants_colour(descriptor), std::filesystem::current_path(ignored)};
}

std::string TextOutput::render(const gdb::Event& event) const {
    return std::visit([this](const auto& each) { return this->text(each); }, event);
}

std::string TextOutput::text(const gdb::Stopped& stopped) const {
    const gdb::View& view = stopped.view;
    if (stopped.cause.reason == StopReason::entry) {
        return headline(stopped) + ". Try `next`, or `break FILE:LINE` and `continue`, or `help`.\n" +
               selected_frame(view) + source_around(view);
    }
    const std::string detail = core::printable(stopped.cause.detail);
    if (stopped.cause.reason == StopReason::step) {
        const std::string where =
            is_prompt_ ? selected_frame(view)
                       : fmt::format("{}, {}\n{}", headline(stopped), whereabouts(view), text(gdb::StackShown{view}));
        return where + source_around(view) + (detail.empty() ? "" : "It " + detail + '\n');
    }
    if (const auto& bad = stopped.cause.bad_number) {
        return fmt::format("{}, {}\n{}{}", style_.paint(Ink::red, headline(stopped)), whereabouts(view),
                           core::describe_output(bad->birth), text(gdb::StackShown{view})) +
               source_around(view) + core::explain_stop(*bad, view.stack, style_);
    }
    const bool is_fault = stopped.cause.reason == StopReason::signal || stopped.cause.reason == StopReason::exception ||
                          stopped.cause.reason == StopReason::test_failure ||
                          stopped.cause.reason == StopReason::cuda_fault ||
                          stopped.cause.reason == StopReason::cuda_error;
    const core::Blame blame = stopped.cause.blame ? *stopped.cause.blame : core::Blame{.is_thread_proved = true};
    // The terminal has just echoed ^C.
    return fmt::format(
        "{}{}{}, {}\n{}{}{}{}{}", stopped.cause.reason == StopReason::interrupt && detail.empty() ? "\n" : "",
        style_.paint(is_fault ? Ink::red : Ink::bold, headline(stopped)), detail.empty() ? "" : " (" + detail + ")",
        whereabouts(view, !blame.is_thread_proved), core::describe_access(blame, style_), text(gdb::StackShown{view}),
        source_around(view), core::describe_launch(blame.launch, style_), core::describe_arguments(blame, style_));
}

std::string TextOutput::text(const gdb::Exited& exited) const {
    if (exited.was_quit || (!is_prompt_ && exited.status.signal == 0)) return {};
    return fmt::format("The program {}.\n", core::describe(exited.status));
}

std::string TextOutput::text(const gdb::StackShown& shown) const {
    if (!shown.with_heading) return core::format_stack(shown.view.stack, shown.view.selected, shown.with_glue, style_);
    return fmt::format("Kernel, {}\n{}\n", whereabouts(shown.view),
                       core::format_stack(shown.view.stack, std::nullopt, shown.with_glue, style_));
}

std::string TextOutput::text(const gdb::SnapshotShown& shown) const {
    const core::ProcessSnapshot& process = shown.process;
    std::string result = style_.paint(Ink::bold, heading_of(shown)) + "\n\n";
    std::vector<core::ThreadSnapshot> threads;
    std::vector<std::string> idle;
    for (const core::ThreadSnapshot& thread : process.threads) {
        const bool is_main = core::number(thread.id) == core::number(process.pid);
        if (shown.folds_idle_threads && !is_main && !thread.holds_gil && core::is_idle_library_thread(thread.stack)) {
            idle.push_back(core::printable(thread.name));
        } else {
            threads.push_back(thread);
        }
    }
    for (const auto& group : core::group_threads(threads)) {
        std::vector<core::OsThreadId> ids(group.size());
        std::ranges::transform(group, ids.begin(), &core::ThreadSnapshot::id);
        const core::ThreadSnapshot& first = *group.front();
        result += group.size() == 1 ? fmt::format("Thread {} ({})", core::number(first.id), core::printable(first.name))
                                    : fmt::format("{} threads: {}", group.size(), core::join(ids, ", "));
        result += fmt::format("{}\n{}\n", first.holds_gil ? ", " + style_.paint(Ink::yellow, "holds the GIL") : "",
                              core::format_stack(first.stack, std::nullopt, shown.with_glue, style_));
    }
    return result + describe_idle_threads(idle);
}

std::string TextOutput::text(const gdb::ProcessEnded& ended) {
    return ended.was_in_view ? fmt::format("Process {} has ended.\n", core::number(ended.process.number)) : "";
}

std::string TextOutput::text(const gdb::ProcessListed& listed) const {
    Rows rows = {{"", "N", "PID", "Rank", "State", "Command"}};
    for (const auto& [label, pid, is_in_focus, state, command] : listed.entries) {
        rows.push_back({is_in_focus ? "*" : "", std::to_string(core::number(label.number)),
                        std::to_string(core::number(pid)), label.rank ? std::to_string(*label.rank) : "", state,
                        core::printable(command)});
    }
    return in_columns(rows, "<>>><<", style_);
}

std::string TextOutput::text(const gdb::Waiting& waiting) {
    return fmt::format("Process {} is waiting for a debugger to attach.\n", core::number(waiting.pid));
}

std::string TextOutput::text(const gdb::FocusMoved& moved) const {
    const std::string thread = moved.is_new_thread ? fmt::format("Now in {}\n", whereabouts(moved.view)) : "";
    return thread + selected_frame(moved.view) + source_around(moved.view);
}

std::string TextOutput::text(const gdb::SourceShown& shown) const {
    const auto lines = shown.read();
    if (!lines || std::ssize(*lines) < std::max(shown.first_line, 1)) {
        const std::string why = lines ? fmt::format("has {} lines", lines->size()) : "cannot be read";
        return style_.paint(Ink::dim, fmt::format("[{} {}]", style_.path(shown.file), why)) + '\n';
    }
    std::string result;
    for (int number = std::max(shown.first_line, 1); number <= shown.last_line && number <= std::ssize(*lines);
         ++number) {
        const std::string_view line = (*lines)[static_cast<std::size_t>(number - 1)];
        const std::string code =
            core::printable(line.substr(0, longest_source_line)) + (line.size() > longest_source_line ? "..." : "");
        const bool is_current = number == shown.current_line;
        result +=
            fmt::format("{} {}  {}\n", is_current ? "->" : "  ", style_.paint(Ink::dim, fmt::format("{:4}", number)),
                        is_current ? style_.paint(Ink::bold, code) : code);
    }
    return result;
}

std::string TextOutput::text(const gdb::Value& value) const {
    return fmt::format("{} = {}", style_.paint(Ink::cyan, core::printable(value.expression)),
                       value.text.empty() ? "\n" : printable_lines(value.text));
}

std::string TextOutput::text(const core::Finding& finding) const {
    if (finding.status == core::Finding::Status::ok)
        return fmt::format("{} {}\n", style_.paint(Ink::green, "ok:"), core::printable(finding.cause));
    const bool is_error = finding.status == core::Finding::Status::error;
    return fmt::format("{} {} {}\n{}",
                       is_error ? style_.paint(Ink::red, "error:") : style_.paint(Ink::yellow, "warning:"),
                       core::printable(finding.cause), style_.paint(Ink::dim, fmt::format("[{}]", finding.code)),
                       finding.remedy.empty() ? "" : "  " + core::printable(finding.remedy) + '\n');
}

std::string TextOutput::text(const core::ModuleTable& table) const {
    Rows rows = {{"Module", "Host debug info", "Optimised", "Device debug info", "GPUs"}};
    for (const core::ModuleReport& module : table.modules) {
        const auto architectures = core::architecture_names(module.device);
        rows.push_back({core::printable(module.name), describe_host_debug_info(module), describe_optimization(module),
                        describe_device_debug_info(module),
                        architectures.empty() ? "-" : core::join(architectures, " ")});
    }
    return in_columns(rows, "<<<<<", style_);
}

std::string TextOutput::text(const gdb::Message& message) { return printable_lines(message.text); }

std::string TextOutput::selected_frame(const gdb::View& view) const {
    return view.stack.frames.empty() ? "" : core::format_frame(view.stack.frames[view.selected], view.selected, style_);
}

std::string TextOutput::source_around(const gdb::View& view) const {
    const auto source = gdb::source_around(view);
    return source ? text(*source) : "";
}

}  // namespace pycudadbg::cli
