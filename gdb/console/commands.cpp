#include "gdb/console/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/util/text.hpp"
#include "gdb/console/command_handlers.hpp"
#include "gdb/mi/expression.hpp"

namespace pycudadbg::gdb {

int handlers::number_argument(std::string_view text, int least, std::optional<int> fallback) {
    const auto number = text.empty() ? fallback : core::parse_number<int>(text);
    if (!number || *number < least) throw refusal(fmt::format("expected a number from {} up, not `{}`", least, text));
    return *number;
}

namespace {

using namespace handlers;

void resume(CommandContext& context, std::string_view arguments) {
    if (!arguments.empty()) throw refusal("`continue` takes no count", "`ignore N COUNT` skips hits of a breakpoint");
    context.job.resume();
}

template <StepKind kind>
void step(CommandContext& context, std::string_view arguments) {
    context.job.attachment().step(kind, number_argument(arguments, 1, 1));
}

void until(CommandContext& context, std::string_view arguments) {
    context.job.attachment().run_until(fmt::format("until {}", arguments));
}

void advance(CommandContext& context, std::string_view arguments) {
    context.job.attachment().run_until(fmt::format("advance {}", arguments));
}

void step_instruction(CommandContext& context, std::string_view arguments) {
    context.job.attachment().step_instructions(fmt::format("stepi {}", number_argument(arguments, 1, 1)));
}

void next_instruction(CommandContext& context, std::string_view arguments) {
    context.job.attachment().step_instructions(fmt::format("nexti {}", number_argument(arguments, 1, 1)));
}

void resume_with_signal(CommandContext& context, std::string_view arguments) {
    context.job.attachment().resume_with_signal(arguments);
}

void jump(CommandContext& context, std::string_view arguments) { context.job.attachment().jump(arguments); }

bool is_in_python(CommandContext& context) {
    const Focus& focus = context.job.attachment().focus();
    return !focus.view().stack.frames.empty() && focus.frame().language == core::Language::python;
}

// As in pdb in a Python frame, and as in gdb in any other.
void return_from_frame(CommandContext& context, std::string_view arguments) {
    if (!is_in_python(context)) return context.job.attachment().pop_frame(arguments);
    if (!arguments.empty())
        throw refusal("a Python function cannot be made to return a value", "`return` alone runs it to its end");
    context.job.attachment().step(StepKind::finish, 1);
}

void call(CommandContext& context, std::string_view arguments) {
    context.job.attachment().pass_expressions("call", arguments);
}

void set_variable(CommandContext& context, std::string_view arguments) {
    const auto tokens = tokens_of(arguments);
    if (is_in_python(context) && !tokens.empty() && context.job.attachment().values().has_variable(tokens.front()))
        return print(context, arguments);
    context.job.attachment().pass_expressions("set var", arguments);
}

void set(CommandContext& context, std::string_view arguments) {
    // A setting is a word, followed by another or by nothing. The rest are assignments.
    const auto tokens = tokens_of(arguments);
    const bool is_assignment = std::ranges::count(tokens, "=") > 0 &&
                               !core::contains(core::trim(arguments.substr(0, arguments.find_first_of("=[(+*/"))), " ");
    if (is_assignment) return set_variable(context, arguments);
    context.job.attachment().pass_through(fmt::format("set {}", arguments));
}

// Such as `x/4f pointer`, whose format goes with the command.
void pass_expressions(CommandContext& context, std::string_view command, std::string_view arguments) {
    std::string_view format;
    if (arguments.starts_with('/') || arguments.starts_with("-l"))
        std::tie(format, arguments) = core::split_word(arguments);
    context.job.attachment().pass_expressions(core::trim(fmt::format("{} {}", command, format)), arguments);
}

void examine(CommandContext& context, std::string_view arguments) { pass_expressions(context, "x", arguments); }
void output(CommandContext& context, std::string_view arguments) { pass_expressions(context, "output", arguments); }
void print_formatted(CommandContext& context, std::string_view arguments) {
    pass_expressions(context, "printf", arguments);
}
void watch(CommandContext& context, std::string_view arguments) { pass_expressions(context, "watch", arguments); }
void watch_reads(CommandContext& context, std::string_view arguments) {
    pass_expressions(context, "rwatch", arguments);
}
void watch_accesses(CommandContext& context, std::string_view arguments) {
    pass_expressions(context, "awatch", arguments);
}

void restart(CommandContext& context, std::string_view arguments) {
    if (!arguments.empty())
        throw refusal("the program starts again with the arguments that it had", "write `restart` alone");
    context.job.restart();
}

void quit(CommandContext& context, std::string_view /*arguments*/) { context.job.quit(); }

// These would take the process from under the attachment.
void refuse_target_change(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw refusal("the program is already started, and pycudadbg keeps to it",
                  "`continue` runs it, `restart` starts it again and `quit` leaves");
}

void detach(CommandContext& context, std::string_view arguments) {
    if (!context.job.is_attached()) refuse_target_change(context, arguments);
    context.job.quit();
}

// These would read our next commands as their own lines.
void refuse_block(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw refusal("commands of several lines cannot be typed here", "put them in a file, and `source` it");
}

// What the debugger prints while the program runs is its own account of each stop, and is not shown.
void refuse_automatic_output(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw refusal("the debugger cannot print by itself here", "set a breakpoint, and use `print`");
}

void refuse_library_catch(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw refusal("the debugger does not see libraries load", "set a breakpoint in the library, or on dlopen");
}

void refuse_memory_regions(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw refusal("pycudadbg sets the debugger's memory regions itself");
}

void refuse_screen(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw refusal("the debugger has no terminal of its own", "`list` shows the source");
}

void python(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) refuse_block(context, arguments);
    context.job.attachment().pass_through(fmt::format("python {}", arguments));
}

// The debugger's input is our commands to it.
void shell(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) throw refusal("the debugger has no terminal for a shell", "write `shell COMMAND`");
    context.job.attachment().pass_through(fmt::format("shell exec </dev/null; {}", arguments));
}

Handler help;

struct Command {
    std::string_view name;  // Its part before the bar is the shortest abbreviation, as in gdb.
    Handler* handler;
    std::string_view usage{};  // Without one it is an alias, and is not listed.
    std::string_view summary{};
    bool repeats = false;
};

constexpr auto commands = std::to_array<Command>({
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
    {"s|tep", step<StepKind::step>, "step [COUNT]", "Run one line, into your functions and kernels in any language",
     true},
    {"n|ext", step<StepKind::next>, "next [COUNT]", "Run one line, over calls", true},
    {"fin|ish", step<StepKind::finish>, "finish", "Run until the selected frame returns", true},
    {"bt", backtrace, "bt [all] [N]", "Show the stack, or its innermost N frames; with `all`, the glue too"},
    {"up", up, "up [COUNT]", "Select your next frame outwards", true},
    {"dow|n", down, "down [COUNT]", "Select your next frame inwards", true},
    {"f|rame", frame, "frame [N]", "Select any frame by its number"},
    {"p|rint", print, "print[/FORMAT] EXPRESSION", "Evaluate in the selected frame, in its language"},
    {"stats", stats, "stats EXPRESSION",
     "Give the range, mean, NaNs and infinities of a tensor, array or POINTER@COUNT"},
    {"save", save, "save EXPRESSION FILE.npy", "Write one for NumPy"},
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
        commands, [&](const Command& command) { return arguments_for(command, line).has_value(); });
    return found == commands.end() ? nullptr : found;
}

void help(CommandContext& context, std::string_view arguments) {
    const Command* asked = find_command(arguments);
    if (!arguments.empty() && (asked == nullptr || asked->usage.empty())) {
        return context.job.attachment().pass_through(fmt::format("help {}", arguments));
    }
    std::string text;
    for (const Command& command : commands) {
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

void Commands::execute(std::string_view line) {
    line = core::trim(line);
    if (line.empty() || line.starts_with('#')) return;
    const Command* command = find_command(line);
    if (command == nullptr || command->handler != list_source) listing_ = {};
    try {
        if (command != nullptr) {
            command->handler(context_, arguments_for(*command, line).value_or(""));
        } else if (line.starts_with('!')) {
            shell(context_, core::trim(line.substr(1)));
        } else {
            context_.job.attachment().pass_through(line);
        }
    } catch (const core::RequestError& refused) {
        show_(refused.finding());
    }
}

std::string Commands::repetition(std::string_view line) {
    const Command* command = find_command(line);
    if (command == nullptr || !command->repeats) return {};
    return command->handler == list_source ? "list" : std::string(line);
}

bool Commands::is_spelled_out(std::string_view line) {
    const auto words = core::split_word(line);
    const bool is_operand = words.second.find_first_of("=+-*/%<>&|^!") == 0 && words.first != "print";
    return !is_operand && std::ranges::any_of(commands, [&](const Command& command) {
        return !command.usage.empty() && core::split_word(full_name(command.name)).first == words.first;
    });
}

std::vector<std::string> Commands::complete(std::string_view line) {
    std::vector<std::string> lines;
    for (const Command& command : commands) {
        std::string name = full_name(command.name);
        if (!command.usage.empty() && name.starts_with(line)) lines.push_back(std::move(name));
    }
    if (!lines.empty()) return lines;

    const Command* command = find_command(line);
    const auto takes_file = std::array{set_breakpoint, set_temporary_breakpoint, list_source};
    if (command != nullptr && std::ranges::count(takes_file, command->handler) > 0) {
        const std::string_view typed = arguments_for(*command, line).value_or("");
        for (const core::Path& source : context_.job.sources()) {
            const std::string name = source.filename();
            if (name.starts_with(typed)) lines.push_back(fmt::format("{}{}:", line, name.substr(typed.size())));
        }
    }
    if (!lines.empty()) return lines;
    try {
        return context_.job.attachment().complete(line);
    } catch (const core::RequestError&) {
        return {};
    }
}

}  // namespace pycudadbg::gdb
