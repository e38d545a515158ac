#include "gdb/target/debugger_commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/process/proc.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

// To the debugger, a Python frame is the interpreter's loop, with its variables and registers.
bool assigns_to_frame(MiClient& debugger, std::string_view expression) {
    return std::ranges::any_of(core::tokens_that_may_be_assigned(expression), [&](std::string_view token) {
        if (token.starts_with('$')) return !debugger.try_console(fmt::format("info registers {}", token)).error;
        if (!core::is_name(token)) return false;
        const std::string place = debugger.try_console(fmt::format("info address {}", token)).output;
        return core::contains(place, "is a variable") || core::contains(place, "multi-location");
    });
}

bool sets_convenience_variable(std::string_view expression) {
    return std::ranges::any_of(core::tokens_that_may_be_assigned(expression),
                               [](std::string_view token) { return token.starts_with('$'); });
}

// Whether it leaves nothing behind in the debugger.
bool only_looks(std::string_view command) {
    static constexpr auto known =
        std::to_array<std::string_view>({"apropos", "disassemble", "dump", "echo", "explore", "help", "i", "info",
                                         "output", "printf", "ptype", "shell", "show", "whatis", "x"});
    const std::string_view name = core::split_word(command.substr(0, command.find('/'))).first;
    return (std::ranges::count(known, name) > 0 || command.starts_with("set var ")) &&
           !sets_convenience_variable(command);
}

// It changes how values are shown, and nothing while the program runs.
bool is_display_setting(const MiRecord& notification) {
    static constexpr auto known =
        std::to_array<std::string_view>({"print ", "max-value-size", "output-radix", "disassembly-flavor", "listsize"});
    return notification.text == "cmd-param-changed" && core::starts_with_any(notification.results["param"].text, known);
}

}  // namespace

void require_alive(const core::DebugTarget& target) {
    if (!target.is_alive())
        throw not_possible("this is a core file, so nothing can run", "`bt`, `up`, `print` and `info threads` work");
}

void DebuggerCommands::note_expression(std::string_view expression) {
    if (!sets_convenience_variable(expression)) return;
    parts_.debugger.use_gpu();
    keep_debugger();
}

void DebuggerCommands::keep_debugger() {
    if (std::exchange(has_users_state_, true) || !parts_.kernels.call_log() || !parts_.debugger.has_gpu()) return;
    parts_.listener(Message{"cuda-gdb stays attached from now on, to keep that. It makes each launch slower.\n"});
}

// What sets or deletes a breakpoint keeps the debugger only for as long as that lasts.
void DebuggerCommands::note_effects(std::string_view command, const Reply& reply) {
    const auto is_of_breakpoint = [](const MiRecord& notification) {
        return notification.text.starts_with("breakpoint-");
    };
    if (command.starts_with("set ") && std::ranges::any_of(reply.notifications, is_display_setting)) {
        settings_.emplace_back(command);
    } else if (!only_looks(command) &&
               (command.starts_with("source") || std::ranges::none_of(reply.notifications, is_of_breakpoint))) {
        keep_debugger();
    }
}

void DebuggerCommands::pass_through(std::string_view command) {
    prepare_for(command);
    pass(command, [&] { return parts_.debugger.console_for_user(command); });
}

void DebuggerCommands::pass_expressions(std::string_view command, std::string_view arguments) {
    if (view().stack.frames.empty()) return pass_through(fmt::format("{} {}", command, arguments));
    prepare_for(fmt::format("{} {}", command, arguments));
    if (view().frame().language == core::Language::python && assigns_to_frame(parts_.debugger, arguments))
        throw not_possible("this is a Python frame, so that would change the interpreter",
                           "use `print`, which runs Python");
    const std::string resolved = fmt::format("{} {}", command, parts_.values.resolved(arguments));
    pass(fmt::format("{} {}", command, arguments), [&] { return fence_.console_for_user(resolved, arguments); });
}

void DebuggerCommands::prepare_for(std::string_view command) {
    symbols_.load_runtime_libraries();
    parts_.values.load_pretty_printers();
    parts_.stacks.prepare_all_threads();
    symbols_.load_for_command(command);
    if (!view().stack.frames.empty()) parts_.selection.activate();
}

void DebuggerCommands::pass(std::string_view command, const std::function<Reply()>& ask) {
    // One that must stay cannot give way later to another that has the GPU.
    if (!only_looks(command) || core::uses_gpu(parts_.pid)) parts_.debugger.use_gpu();
    Reply reply;
    const auto guarded = [&] { guard_.while_on([&] { reply = ask(); }); };

    const int before = parts_.debugger.last_breakpoint();
    try {
        const bool is_in_kernel = !view().stack.frames.empty() && view().frame().language == core::Language::cuda;
        is_in_kernel ? guarded() : fence_.while_up(guarded);
    } catch (const core::RequestError&) {
        // The debugger keeps a breakpoint that it has failed to put in, and would then never let the program run.
        for (int number = parts_.debugger.last_breakpoint(); number > before; --number)
            parts_.debugger.delete_breakpoint(number);
        throw;
    }
    std::string changes;
    for (const MiRecord& notification : reply.notifications) {
        if (notification.text == "breakpoint-created") {
            changes += fmt::format("Set {}.\n", describe(parts_.sites.adopt(notification.results["bkpt"], command)));
        } else if (notification.text == "breakpoint-deleted") {
            const auto deleted = parts_.sites.forget(notification.results["id"].integer().value_or(0));
            if (deleted) changes += fmt::format("Deleted {}.\n", describe(*deleted));
        }
    }
    if (!changes.empty()) symbols_.stop_parking();
    // The debugger's own words would give breakpoints its numbers, which are not ours.
    if (!changes.empty() || !reply.output.empty()) parts_.listener(Message{changes.empty() ? reply.output : changes});
    note_effects(command, reply);
    parts_.selection.refresh();
}

std::vector<std::string> DebuggerCommands::complete(std::string_view line) {
    symbols_.load_for_command(line);
    if (!view().stack.frames.empty()) parts_.selection.activate();
    const Reply reply = parts_.debugger.try_execute("-complete " + mi_quote(line));
    std::vector<std::string> matches;
    for (const MiValue& match : reply.results["matches"].items) matches.push_back(match.text);
    return matches;
}

// Each answer starts `Line 21 of "scale.cu" starts at`.
std::vector<Location> DebuggerCommands::find_function(std::string_view name) {
    const std::string command = fmt::format("info line {}", name);
    symbols_.load_for_command(command);
    const std::string answers = parts_.debugger.try_console(command).output;
    std::vector<Location> starts;
    for (const std::string_view answer : core::split(answers, '\n')) {
        const auto parts = core::split(answer, '"');
        const auto line = core::parse_number<int>(core::word_after(answer, "Line "));
        if (line && parts.size() > 2) starts.push_back({core::Path(parts[1]).lexically_normal(), *line});
    }
    return starts;
}

void DebuggerCommands::pop_frame(std::string_view value) {
    require_compiled_code_on_top("return");
    if (view().gpu) throw not_possible("`return` cannot cut a GPU thread's function short", "use `finish`");
    const std::string command = fmt::format("return {}", value);
    prepare_for(command);
    parts_.debugger.console_for_user(command);
    parts_.selection.start_at(view().thread, std::nullopt);
}

Motion DebuggerCommands::motion_for(request::Move::Kind kind, std::string_view argument) {
    using Kind = request::Move::Kind;
    static constexpr auto names =
        std::to_array<std::string_view>({"until", "advance", "stepi", "nexti", "jump", "signal"});
    const std::string_view name = names.at(static_cast<std::size_t>(kind));
    require_alive(parts_.selection.target());
    if (kind == Kind::advance && view().frame().language == core::Language::python)
        throw not_possible("this is a Python frame", "use `tbreak LINE`, then `continue`");
    if (kind == Kind::stepi || kind == Kind::nexti || kind == Kind::jump) require_compiled_code_on_top(name);
    if (kind == Kind::signal && view().gpu)
        throw not_possible("a GPU thread takes no signal", "select a host thread with `thread N`");
    const std::string command = fmt::format("{} {}", name, argument);
    symbols_.stop_parking();
    prepare_for(command);
    if (kind == Kind::jump) require_line_of_innermost_function(argument);
    if (parts_.debugger.has_deferred_stop())
        throw refusal("another thread has come to a breakpoint meanwhile", "`continue` shows it");
    return {.command = in_console(command), .gpu = view().gpu, .frame = parts_.selection.debuggers_frame()};
}

// The debugger would ask before it left the function, and we have told it never to ask.
void DebuggerCommands::require_line_of_innermost_function(std::string_view location) {
    const core::Frame& here = view().stack.frames.front();
    const std::string found = parts_.debugger.console(fmt::format("info line {}", location)).output;
    const core::Address target{core::parse_number<std::uint64_t>(core::word_after(found, "address "), 16).value_or(0)};
    if (location.empty() || view().selected != 0 || !here.library || !here.library->range().contains(target) ||
        here.library->function_at(target) != here.library->function_at(here.pc))
        throw not_possible("`jump` can go only to a line of the innermost host function",
                           "select frame 0, and name one");
}

// Under a Python frame lie the interpreter and our agent, which would not survive being moved.
void DebuggerCommands::require_compiled_code_on_top(std::string_view command) {
    require_alive(parts_.selection.target());
    static_cast<void>(view().frame());  // Refuses if there is none.
    const auto inner = std::span(view().stack.frames).first(view().selected + 1);
    if (std::ranges::count(inner, core::Language::python, &core::Frame::language) > 0) {
        throw not_possible(fmt::format("`{}` is for compiled code, and this thread is running Python", command),
                           "use `step`, `next` or `finish`");
    }
}

}  // namespace pycudadbg::gdb
