// The debugger's own commands that need our care, or that cannot work here.
#include <fmt/core.h>

#include <algorithm>

#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb::handlers {
namespace {

void evaluate_with(CommandContext& context, std::string_view command, std::string_view expressions) {
    context.job.ask(request::DebuggerCommand{context.focus.frame(), std::string(command), std::string(expressions)});
}

// Such as `x/4f pointer`, whose format goes with the command.
void pass_expressions(CommandContext& context, std::string_view command, std::string_view arguments) {
    std::string_view format;
    if (arguments.starts_with('/') || arguments.starts_with("-l"))
        std::tie(format, arguments) = core::split_word(arguments);
    evaluate_with(context, core::trim(fmt::format("{} {}", command, format)), arguments);
}

}  // namespace

void call(CommandContext& context, std::string_view arguments) { evaluate_with(context, "call", arguments); }

void set_variable(CommandContext& context, std::string_view arguments) {
    const auto tokens = core::tokens_of(arguments);
    if (context.view().is_in_python() && !tokens.empty() &&
        context.job.ask(request::HasVariable{context.focus.frame(), std::string(tokens.front())}))
        return print(context, arguments);
    evaluate_with(context, "set var", arguments);
}

void set(CommandContext& context, std::string_view arguments) {
    // A setting is a word, followed by another or by nothing. The rest are assignments.
    const auto tokens = core::tokens_of(arguments);
    const bool is_assignment = std::ranges::count(tokens, "=") > 0 &&
                               !core::contains(core::trim(arguments.substr(0, arguments.find_first_of("=[(+*/"))), " ");
    if (is_assignment) return set_variable(context, arguments);
    context.pass_through(fmt::format("set {}", arguments));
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

// These would read our next commands as their own lines.
void refuse_block(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw not_possible("commands of several lines cannot be typed here", "put them in a file, and `source` it");
}

// What the debugger prints while the program runs is its own account of each stop, and is not shown.
void refuse_automatic_output(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw not_possible("the debugger cannot print by itself here", "set a breakpoint, and use `log` or `commands`");
}

void refuse_library_catch(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw not_possible("the debugger does not see libraries load", "set a breakpoint in the library, or on dlopen");
}

void refuse_memory_regions(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw not_possible("pycudadbg sets the debugger's memory regions itself");
}

void refuse_screen(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw not_possible("the debugger has no terminal of its own", "`list` shows the source");
}

void refuse_page(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw not_possible("`more` is for an answer of `send` that was cut", "give it to `send` with no other command");
}

void python(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) refuse_block(context, arguments);
    context.pass_through(fmt::format("python {}", arguments));
}

// The debugger's input is our commands to it.
void shell(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) throw bad_arguments("the debugger has no terminal for a shell", "write `shell COMMAND`");
    context.pass_through(fmt::format("shell exec </dev/null; {}", arguments));
}

}  // namespace pycudadbg::gdb::handlers
