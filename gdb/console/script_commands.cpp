// The commands that leave work for later, or that keep commands in files.
#include <fmt/format.h>

#include <algorithm>

#include "core/process/environment.hpp"
#include "core/util/text.hpp"
#include "core/util/users_files.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb::handlers {
namespace {

constexpr std::string_view saved_heading = "# pycudadbg breakpoints 1\n";

Value value_of(const CommandContext& context, const ConsoleState::Display& display) {
    return context.job.ask(request::Evaluate{context.focus.frame(), display.expression, display.format});
}

core::Path file_named(std::string_view text, std::string_view command) {
    if (text.empty()) throw bad_arguments(fmt::format("`{}` needs a file", command));
    const bool is_quoted = text.size() > 1 && text.front() == text.back() && core::contains("'\"", text.substr(0, 1));
    if (is_quoted) text = text.substr(1, text.size() - 2);
    return text.starts_with("~/") ? core::Path(core::Environment::current().get("HOME")) / text.substr(2)
                                  : core::Path(text);
}

// Only the debugger can read `define`, `if` and the like.
bool opens_debuggers_block(std::string_view line) {
    return arguments_if(refuse_block, line) || arguments_if(python, line) == "";
}

std::string commands_that_set(const Breakpoint& breakpoint, const std::vector<std::string>& commands) {
    const std::string& condition = breakpoint.location.condition;
    std::string text = breakpoint.command;
    if (text.empty())
        text = fmt::format("{} {}", breakpoint.temporary ? "tbreak" : "break", describe(breakpoint.location));
    if (!condition.empty()) text += (breakpoint.command.empty() ? " if " : "\ncondition $bpnum ") + condition;
    if (const HitCondition& hits = breakpoint.hit_condition; hits != HitCondition{})
        text += fmt::format("\nhits $bpnum {} {}", hits.comparison, hits.count);
    if (!breakpoint.log_message.empty()) text += "\nlog $bpnum " + breakpoint.log_message;
    if (!breakpoint.enabled) text += "\ndisable $bpnum";
    if (!commands.empty()) text += fmt::format("\ncommands\n  {}\nend", core::join(commands, "\n  "));
    return text + '\n';
}

}  // namespace

void display(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) return show_displays(context);
    std::string_view format;
    if (arguments.starts_with('/')) std::tie(format, arguments) = core::split_word(arguments);
    if (arguments.empty()) throw bad_arguments("`display` needs an expression after its format");
    const ConsoleState::Display added{std::string(format), std::string(arguments), context.view().frame().language};
    context.state.displays[++context.state.last_display] = added;
    try {
        context.show(value_of(context, added));
    } catch (const core::RequestError& refused) {
        context.show(Message{fmt::format("Display {} will be shown where it has a value. Here: {}\n",
                                         context.state.last_display, refused.what())});
    }
}

void show_displays(CommandContext& context) {
    for (const auto& [number, each] : context.state.displays) {
        try {
            if (context.view().frame().language == each.language) context.show(value_of(context, each));
        } catch (const core::RequestError&) {
            if (!context.job.stop_of(context.focus.process())) return;  // Otherwise it is only out of scope.
        }
    }
}

void undisplay(CommandContext& context, std::string_view arguments) {
    auto kept = arguments.empty() ? decltype(context.state.displays){} : context.state.displays;
    for (const std::string_view word : core::split(arguments, ' ')) {
        if (!word.empty() && kept.erase(number_argument(word, 1)) == 0)
            throw not_found(fmt::format("there is no display {}", word), "`info display` lists them");
    }
    context.state.displays = std::move(kept);
}

void list_displays(CommandContext& context, std::string_view /*arguments*/) {
    std::string text;
    for (const auto& [number, each] : context.state.displays) {
        context.show(DisplayFact{number, each.format, each.expression});
        text += fmt::format("{:3}  {}\n", number, core::trim(fmt::format("{} {}", each.format, each.expression)));
    }
    context.show(Message{text.empty() ? "No displays.\n" : text});
}

void begin_commands(CommandContext& context, std::string_view arguments) {
    // The lines that follow are taken even if there is no such breakpoint, or they would be run now.
    context.state.commands_being_typed = 0;
    const int number = breakpoint_number(context, arguments.empty() ? "$bpnum" : arguments);
    context.job.breakpoints().require({number});
    context.state.commands_being_typed = number;
    context.state.commands[number].clear();
    if (context.state.files_being_read.empty())
        context.show(
            Message{fmt::format("Give the commands for breakpoint {}, one a line, and then `end`.\n", number)});
}

void add_to_commands(CommandContext& context, std::string_view line) {
    const int number = context.state.commands_being_typed.value();
    if (line == "end") return context.state.commands_being_typed.reset();
    if (number != 0 && line != "silent") context.state.commands[number].emplace_back(line);
}

void source(CommandContext& context, std::string_view arguments) {
    const auto pass_on = [&] { context.pass_through(fmt::format("source {}", arguments)); };
    if (arguments.starts_with('-') || arguments.ends_with(".py")) return pass_on();
    const core::Path file = core::resolved(context.state.folder / file_named(arguments, "source"));
    const auto lines = core::is_file(file) ? core::read_source_lines(file) : std::nullopt;
    if (!lines) throw not_found(fmt::format("{} is not a file that can be read", file.string()), "check its name");
    if (std::ranges::count(context.state.files_being_read, file) > 0)
        throw not_possible(fmt::format("{} is already being read", file.string()),
                           "take out the `source` that leads back to it");
    std::ranges::any_of(*lines, opens_debuggers_block) ? pass_on() : queue_lines_of(context.state, file, *lines);
}

void queue_lines_of(ConsoleState& state, const core::Path& file, const std::vector<std::string>& lines) {
    std::vector<core::Path> files = state.files_being_read;
    files.push_back(file);
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) state.sourced_lines.push_front({*line, files});
}

void save_breakpoints(CommandContext& context, std::string_view arguments) {
    const core::Path file = context.state.folder / file_named(arguments, "save breakpoints");
    const Breakpoints& breakpoints = context.job.breakpoints();
    std::string text(saved_heading);
    if (breakpoints.filters().raised_in_python) text += "catch raise\n";
    for (const auto& [number, breakpoint] : breakpoints.all()) {
        if (!breakpoint.catches_throws) text += commands_that_set(breakpoint, context.state.commands[number]);
    }
    try {
        // A slip must not cost the user their program.
        if (core::is_compiled_source(file) || core::is_cython_source(file) || is_python_file(file))
            core::require_replaceable(file, saved_heading, "a file of breakpoints");
        core::replace_users_file(file,
                                 [&](const core::Descriptor& draft) { return core::write_all(draft.get(), text); });
    } catch (const core::Error& failure) {
        throw core::RequestError(failure.finding());
    }
    context.show(Message{fmt::format("Saved to {0}. `source {0}` sets them again.\n", file.string())});
}

}  // namespace pycudadbg::gdb::handlers
