#include "gdb/api/console.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/util/text.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb {

int handlers::number_argument(std::string_view text, int least, std::optional<int> fallback) {
    const auto number = text.empty() ? fallback : core::parse_number<int>(text);
    if (!number || *number < least) throw refusal(fmt::format("expected a number from {} up, not `{}`", least, text));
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
    {"d|elete", delete_breakpoints, "delete [N...]", "Delete breakpoints, or all of them"},
    {"dis|able", disable_breakpoints, "disable [N...]", "Switch breakpoints off"},
    {"en|able", enable_breakpoints, "enable [N...]", "Switch them on again"},
    {"cond|ition", set_condition, "condition N [CONDITION]", "Change or remove a breakpoint's condition"},
    {"ig|nore", ignore_hits, "ignore N COUNT", "Skip a breakpoint's next hits"},
    {"hits", set_hit_condition, "hits N [COUNT]", "Stop only at some hits: 5, >= 5 or % 5"},
    {"log", set_log_message, "log N [MESSAGE]", "Show a message with its {expressions}, and do not stop"},
    {"cat|ch raise", catch_raise, "catch raise [off]", "Stop where a Python exception meets your code"},
    {"i|nfo b|reakpoints", list_breakpoints, "info breakpoints", "List the breakpoints"},
    {"c|ontinue", resume, "continue", "Run to the next stop; Ctrl-C interrupts", true},
    {"resta|rt", restart, "restart", "Start the program again, after rebuilding it if --build was given"},
    {"s|tep", step, "step [COUNT]", "Run one line, into your functions and kernels in any language", true},
    {"n|ext", next, "next [COUNT]", "Run one line, over calls", true},
    {"fin|ish", finish, "finish", "Run until the selected frame returns", true},
    {"bt", backtrace, "bt [all] [N]", "Show the stack, or its innermost N frames; with `all`, the glue too"},
    {"up", up, "up [COUNT]", "Select your next frame outwards", true},
    {"dow|n", down, "down [COUNT]", "Select your next frame inwards", true},
    {"f|rame", frame, "frame [N]", "Select any frame by its number"},
    {"p|rint", print, "print[/FORMAT] EXPRESSION", "Evaluate in the selected frame, in its language"},
    {"stats", stats, "stats EXPRESSION",
     "Give the range, mean, NaNs and infinities of a tensor, array or POINTER@COUNT"},
    {"save", save, "save EXPRESSION FILE.npy", "Write one for NumPy"},
    {"whose", whose, "whose ADDRESS",
     "Name the allocation at or nearest a GPU address, and the lines that made and freed it"},
    {"i|nfo lo|cals", list_locals, "info locals", "Show its arguments and local variables"},
    {"i|nfo ar|gs", list_arguments, "info args", "Show its arguments"},
    {"l|ist", list_source, "list [[FILE:]LINE]", "Show the source; again for more", true},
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
    {"u|ntil", until, "", "", true},
    {"adv|ance", advance},
    {"stepi", step_instruction, "", "", true},
    {"si", step_instruction, "", "", true},
    {"nexti", next_instruction, "", "", true},
    {"ni", next_instruction, "", "", true},
    {"fg", resume},
    {"sig|nal", resume_with_signal},
    {"j|ump", jump},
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
    {"disp|lay", refuse_automatic_output},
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
    {"comm|ands", refuse_block},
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

void Console::execute(std::string_view line, const Listener& show) {
    CommandContext context{job_, focus_, show, listing_};
    line = core::trim(line);
    if (line.empty() || line.starts_with('#')) return;
    const Command* command = find_command(line);
    if (command == nullptr || command->handler != list_source) listing_ = {};
    try {
        if (command != nullptr) {
            command->handler(context, arguments_for(*command, line).value_or(""));
        } else if (line.starts_with('!')) {
            shell(context, core::trim(line.substr(1)));
        } else {
            context.pass_through(std::string(line));
        }
    } catch (const core::RequestError& refused) {
        show(refused.finding());
    }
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
    try {
        return job_.ask(request::Complete{focus_.frame(), std::string(line)});
    } catch (const core::RequestError&) {
        return {};
    }
}

}  // namespace pycudadbg::gdb
