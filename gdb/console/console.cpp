#include "gdb/api/console.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "core/process/environment.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb {

int handlers::number_argument(std::string_view text, int least, std::optional<int> fallback) {
    const auto number = text.empty() ? fallback : core::parse_number<int>(text);
    if (!number || *number < least)
        throw bad_arguments(fmt::format("expected a number from {} up, not `{}`", least, text));
    return *number;
}

void handlers::CommandContext::move_to(const View& view, bool is_new_thread) const {
    static_cast<void>(view.frame());  // Refuses if there is none.
    focus.move_to(view.frame_id());
    show(FocusMoved{view, is_new_thread});
}

namespace {

using namespace handlers;

Handler help;

struct Command {
    std::string_view name;  // Its part before the bar is the shortest abbreviation, as in gdb.
    Handler* handler;
    std::string_view usage{};  // Without one it is an alias, and is not listed.
    std::string_view summary{};
    bool repeats = false;
};

constexpr auto command_table = std::to_array<Command>({
    {"b|reak", set_breakpoint, "break LOCATION [if CONDITION]",
     "Stop at FILE:LINE, a line of this file, or a function"},
    {"tb|reak", set_temporary_breakpoint, "tbreak LOCATION", "Stop there once"},
    {"d|elete di|splay", undisplay},
    {"d|elete", delete_breakpoints, "delete [N...]", "Delete breakpoints, or all of them"},
    {"dis|able", disable_breakpoints, "disable [N...]", "Switch breakpoints off"},
    {"en|able", enable_breakpoints, "enable [N...]", "Switch them on again"},
    {"cond|ition", set_condition, "condition N [CONDITION]", "Change or remove a breakpoint's condition"},
    {"ig|nore", ignore_hits, "ignore N COUNT", "Skip a breakpoint's next hits"},
    {"hits", set_hit_condition, "hits N [COUNT]", "Stop only at some hits: 5, >= 5 or % 5"},
    {"log", set_log_message, "log N [MESSAGE]", "Show a message with its {expressions}, and do not stop"},
    {"comm|ands", begin_commands, "commands [N]", "Give the lines that follow, up to `end`, at each of its hits"},
    {"cat|ch raise", catch_raise, "catch raise [off]", "Stop where a Python exception meets your code"},
    {"cat|ch failure", catch_failure, "catch failure [off]", "Stop where a test of pytest or unittest fails"},
    {"save breakpoints", save_breakpoints, "save breakpoints FILE", "Write the commands that set them all again"},
    {"so|urce", source, "source FILE", "Give the commands in a file"},
    {"i|nfo b|reakpoints", list_breakpoints, "info breakpoints", "List the breakpoints"},
    {"c|ontinue", resume, "continue", "Run to the next stop; Ctrl-C interrupts", true},
    {"interrupt", interrupt, "interrupt", "With `send`: stop a program that is running"},
    {"wait", wait_for_stop, "wait", "With `send`: wait for the next stop or the end, or show this stop again"},
    {"more", refuse_page, "more [PAGE]", "With `send`, alone: show a page of the last answer that was cut"},
    {"resta|rt", restart, "restart", "Start the program again, after rebuilding it if --build was given"},
    {"s|tep", step, "step [COUNT]", "Run one line, into your functions and kernels in any language", true},
    {"n|ext", next, "next [COUNT]", "Run one line, over calls", true},
    {"fin|ish", finish, "finish", "Run until the selected frame returns", true},
    {"u|ntil", until, "until [LINE]", "Run to a later line of this frame, and so out of a loop", true},
    {"j|ump", jump, "jump LINE", "Go on from another line of this function"},
    {"bt", backtrace, "bt [all | full] [N]",
     "Show the stack, or its innermost N frames; with the glue, or with variables"},
    {"up", up, "up [COUNT]", "Select your next frame outwards", true},
    {"dow|n", down, "down [COUNT]", "Select your next frame inwards", true},
    {"f|rame", frame, "frame [N]", "Select any frame by its number"},
    {"p|rint", print, "print[/FORMAT] EXPRESSION", "Evaluate in the selected frame, in its language"},
    {"pp", print_in_lines, "pp EXPRESSION", "The same, with a long Python value in several lines"},
    {"disp|lay", display, "display[/FORMAT] [EXPRESSION]", "Show it at every stop where it has a value"},
    {"und|isplay", undisplay, "undisplay [N...]", "Stop showing some of those, or all"},
    {"stats", stats, "stats EXPRESSION",
     "Give the range, mean, NaNs and infinities of a tensor, array or POINTER@COUNT"},
    {"save", save, "save EXPRESSION FILE.npy", "Write one for NumPy"},
    {"whose", whose, "whose ADDRESS",
     "Name the allocation at or nearest a GPU address, and the lines that made and freed it"},
    {"i|nfo lo|cals", list_locals, "info locals", "Show its arguments and local variables"},
    {"i|nfo ar|gs", list_arguments, "info args", "Show its arguments"},
    {"args", list_arguments, "args", "The same"},
    {"l|ist", list_source, "list [PLACE[,LINE]]", "Show the source at a line, FILE:LINE or a function; again for more",
     true},
    {"ll", list_function, "ll", "Show the whole of this function"},
    {"i|nfo th|reads", list_threads, "info threads", "List the threads and where each is"},
    {"t|hread a|pply", apply_to_threads, "thread apply all COMMAND", "Give a command, such as `bt`, for each thread"},
    {"t|hread", thread, "thread [N]", "Select a host thread"},
    {"i|nfo sh|aredlibrary", list_libraries, "info sharedlibrary [REGEX]", "List the libraries that are loaded"},
    {"i|nfo proce|sses", list_processes, "info processes", "List the program's Python processes"},
    {"proc|ess", process, "process [N | rank N]", "Move to another process, and stop it if it is running"},
    {"cuda", cuda, "cuda block X,Y,Z thread X,Y,Z", "Select a GPU thread"},
    {"h|elp", help, "help [COMMAND]", "Show this list, or the debugger's help on one of its commands"},
    {"q|uit", quit, "quit", "End the program and leave; after `attach`, let it run on"},
    {"ba|cktrace", backtrace},
    {"whe|re", backtrace},
    {"exit", quit},
    {"adv|ance", advance},
    {"stepi", step_instruction, "", "", true},
    {"si", step_instruction, "", "", true},
    {"nexti", next_instruction, "", "", true},
    {"ni", next_instruction, "", "", true},
    {"fg", resume},
    {"sig|nal", resume_with_signal},
    {"i|nfo di|splay", list_displays},
    {"longlist", list_function},
    {"ret|urn", return_from_frame},
    {"cal|l", call},
    {"ins|pect", print},
    {"set var|iable", set_variable},
    {"set", set},
    {"x", examine},
    {"ou|tput", output},
    {"printf", print_formatted},
    {"wa|tch", watch},
    {"rw|atch", watch_reads},
    {"aw|atch", watch_accesses},
    {"she|ll", shell},
    {"dp|rintf", refuse_automatic_output},
    {"cat|ch lo|ad", refuse_library_catch},
    {"cat|ch un|load", refuse_library_catch},
    {"mem", refuse_memory_regions},
    {"k|ill", refuse_target_change},
    {"py|thon", python},
    {"r|un", restart},
    {"start|i", refuse_target_change},
    {"at|tach", refuse_target_change},
    {"det|ach", detach},
    {"disc|onnect", refuse_target_change},
    {"tar|get", refuse_target_change},
    {"fil|e", refuse_target_change},
    {"cor|e-file", refuse_target_change},
    {"def|ine", refuse_block},
    {"doc|ument", refuse_block},
    {"if", refuse_block},
    {"while", refuse_block},
    {"pi", refuse_block},
    {"python-|interactive", refuse_block},
    {"gu|ile", refuse_block},
    {"guile-|repl", refuse_block},
    {"gr", refuse_block},
    {"expr|ession", refuse_block},
    {"ac|tions", refuse_block},
    {"compi|le", refuse_block},
    {"ed|it", refuse_screen},
    {"la|yout", refuse_screen},
    {"tui", refuse_screen},
});

std::string full_name(std::string_view pattern) { return core::replace_all(std::string(pattern), "|", ""); }

// The arguments, if `line` starts with this command.
std::optional<std::string_view> arguments_for(const Command& command, std::string_view line) {
    for (const auto pattern : core::split(command.name, ' ')) {
        line = core::trim(line);
        const auto* end = std::ranges::find_if_not(
            line, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '-' || letter == '_'; });
        const std::string_view word(line.begin(), end);
        const bool is_long_enough = word.size() >= std::min(pattern.find('|'), pattern.size());
        if (!is_long_enough || !full_name(pattern).starts_with(word)) return std::nullopt;
        line.remove_prefix(word.size());
    }
    return core::trim(line);
}

const Command* find_command(std::string_view line) {
    const auto* found = std::ranges::find_if(
        command_table, [&](const Command& command) { return arguments_for(command, line).has_value(); });
    return found == command_table.end() ? nullptr : found;
}

void help(CommandContext& context, std::string_view arguments) {
    const Command* asked = find_command(arguments);
    if (!arguments.empty() && (asked == nullptr || asked->usage.empty())) {
        return context.pass_through(fmt::format("help {}", arguments));
    }
    std::string text;
    for (const Command& command : command_table) {
        if (!command.usage.empty() && (asked == nullptr || asked == &command)) {
            text += fmt::format("  {:<31}{}\n", command.usage, command.summary);
        }
    }
    if (asked == nullptr)
        text += "gdb's abbreviations work. Any other line goes to the debugger, unless it would run the program.\n";
    context.show(Message{text});
}

}  // namespace

std::optional<std::string_view> handlers::arguments_if(Handler* handler, std::string_view line) {
    const Command* command = find_command(line);
    return command != nullptr && command->handler == handler ? arguments_for(*command, line) : std::nullopt;
}

bool handlers::is_ours(std::string_view line) { return find_command(line) != nullptr; }

bool handlers::moves_program(std::string_view line) {
    const auto movers = std::array{resume,
                                   step,
                                   next,
                                   finish,
                                   until,
                                   advance,
                                   step_instruction,
                                   next_instruction,
                                   resume_with_signal,
                                   jump,
                                   return_from_frame,
                                   restart,
                                   quit,
                                   detach,
                                   process};
    return std::ranges::any_of(movers, [&](Handler* handler) { return arguments_if(handler, line).has_value(); });
}

void handlers::CommandContext::execute(std::string_view line) {
    const Command* command = find_command(line);
    if (command == nullptr || command->handler != list_source) state.listing = {};
    try {
        if (command != nullptr) {
            command->handler(*this, arguments_for(*command, line).value_or(""));
        } else if (line.starts_with('!')) {
            shell(*this, core::trim(line.substr(1)));
        } else {
            pass_through(std::string(line));
        }
    } catch (const core::RequestError& refused) {
        show(refused.finding());
    }
}

void Console::execute(std::string_view line, const Listener& show) {
    CommandContext context{job_, focus_, show, state_};
    line = core::trim(line);
    if (line.empty() || line.starts_with('#')) return;
    is_in_block() ? add_to_commands(context, line) : context.execute(line);
}

bool Console::advance(const Listener& show) {
    const ShownStop stop = job_.stop_of(focus_.process()).value();
    if (std::exchange(state_.last_stop, stop.number) != stop.number) {
        const auto& commands = state_.commands[stop.breakpoint.value_or(0)];
        state_.commands_due = {commands.begin(), commands.end()};
        CommandContext context{job_, focus_, show, state_};
        show_displays(context);
        return true;
    }
    if (state_.commands_due.empty() && state_.sourced_lines.empty()) return false;
    const bool is_sourced = state_.commands_due.empty();
    const auto line = is_sourced ? std::move(state_.sourced_lines.front())
                                 : ConsoleState::Line{std::move(state_.commands_due.front())};
    is_sourced ? state_.sourced_lines.pop_front() : state_.commands_due.pop_front();
    state_.files_being_read = line.files;
    const core::AtExit done([this] { state_.files_being_read.clear(); });
    execute(line.text, show);
    if (is_sourced && state_.sourced_lines.empty()) state_.commands_being_typed.reset();  // A block ends with its file.
    return true;
}

void Console::drop_pending_lines() {
    state_.commands_due.clear();
    state_.sourced_lines.clear();
    state_.commands_being_typed.reset();
}

void Console::source_start_up_file() {
    const core::Environment environment = core::Environment::current();
    const core::Path chosen = environment.get("XDG_CONFIG_HOME");
    const core::Path file =
        (chosen.is_absolute() ? chosen : core::Path(environment.get("HOME")) / ".config") / "pycudadbg/init";
    // A relative path would be the project's.
    if (const auto lines = file.is_absolute() ? core::read_source_lines(file) : std::nullopt)
        queue_lines_of(state_, file, *lines);
}

Console::Effect Console::effect_of(std::string_view line) {
    if (arguments_if(quit, line)) return Effect::ends;
    if (arguments_if(interrupt, line)) return Effect::interrupts;
    if (arguments_if(wait_for_stop, line)) return Effect::waits;
    return moves_program(line) || arguments_if(source, line) ? Effect::moves : Effect::looks;
}

std::string Console::repetition(std::string_view line) {
    const Command* command = find_command(line);
    if (command == nullptr || !command->repeats) return {};
    return command->handler == list_source ? "list" : std::string(line);
}

bool Console::is_spelled_out(std::string_view line) {
    const auto words = core::split_word(line);
    const bool is_operand = words.second.find_first_of("=+-*/%<>&|^!") == 0 && words.first != "print";
    return !is_operand && std::ranges::any_of(command_table, [&](const Command& command) {
        return !command.usage.empty() && core::split_word(full_name(command.name)).first == words.first;
    });
}

std::vector<std::string> Console::complete(std::string_view line) {
    std::vector<std::string> lines;
    for (const Command& command : command_table) {
        std::string name = full_name(command.name);
        if (!command.usage.empty() && name.starts_with(line)) lines.push_back(std::move(name));
    }
    if (!lines.empty()) return lines;

    const Command* command = find_command(line);
    const auto takes_file = std::array{set_breakpoint, set_temporary_breakpoint, list_source};
    if (command != nullptr && std::ranges::count(takes_file, command->handler) > 0) {
        const std::string_view typed = arguments_for(*command, line).value_or("");
        for (const core::Path& source : job_.sources()) {
            const std::string name = source.filename();
            if (name.starts_with(typed)) lines.push_back(fmt::format("{}{}:", line, name.substr(typed.size())));
        }
    }
    if (!lines.empty()) return lines;
    const auto takes_expression = std::array{print, print_in_lines, display, stats, save, whose, set_variable};
    try {
        if (command != nullptr && std::ranges::count(takes_expression, command->handler) > 0 &&
            job_.ask(request::ReadStack{focus_.frame()}).is_in_python())
            return complete_python(line);
        return job_.ask(request::Complete{focus_.frame(), std::string(line)});
    } catch (const core::RequestError&) {
        return {};
    }
}

std::vector<std::string> Console::complete_python(std::string_view line) {
    const auto is_in_path = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter >= 0x80;
    };
    const std::string_view path(std::find_if_not(line.rbegin(), line.rend(), is_in_path).base(), line.end());
    const std::size_t dot = path.rfind('.');
    const std::string_view typed = path.substr(dot + 1);
    // What comes after a call or a subscript could be known only by running that.
    if (path.starts_with('.') || !job_.ask(request::ReadStack{focus_.frame()}).is_in_python()) return {};
    std::set<std::string> lines;
    try {
        const std::string owner(dot == std::string_view::npos ? "" : path.substr(0, dot));
        for (const std::string& name : job_.ask(request::ListPythonNames{focus_.frame(), owner})) {
            const bool is_private = name.starts_with('_') && typed.empty();
            if (name.starts_with(typed) && !is_private && std::ranges::all_of(name, is_in_path))
                lines.insert(fmt::format("{}{}", line, name.substr(typed.size())));
        }
    } catch (const core::RequestError&) {
        return {};
    }
    return {lines.begin(), lines.end()};
}

}  // namespace pycudadbg::gdb
