#include <fmt/core.h>

#include "core/util/text.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb::handlers {
namespace {

// With a line alone, an offset such as +2, or nothing, the rest is the selected frame's.
std::string completed_location(CommandContext& context, std::string_view text) {
    const auto [first_word, rest] = core::split_word(text);
    const bool lacks_line = first_word.empty() || first_word == "if";
    const auto number = core::parse_number<int>(first_word.substr(first_word.starts_with('+') ? 1 : 0));
    if (!lacks_line && !number) return std::string(text);
    const core::Frame here = context.view().frame();
    if (here.file.empty()) throw not_found("this frame has no source file", "write FILE:LINE");
    const bool is_from_here = lacks_line || first_word.find_first_of("+-") == 0;
    const std::int64_t line = std::int64_t{is_from_here ? here.line : 0} + number.value_or(0);
    return fmt::format("{}:{} {}", here.file.string(), line, lacks_line ? text : rest);
}

void add(CommandContext& context, std::string_view text, bool temporary) {
    // An address means something in this process alone, as a watchpoint does.
    if (text.starts_with('*')) return context.pass_through(fmt::format("{} {}", temporary ? "tbreak" : "break", text));
    Location location = parse_location(completed_location(context, text), context.job.folder());
    const Breakpoint breakpoint =
        context.job.ask(request::AddBreakpoint{{.location = std::move(location), .temporary = temporary}});
    context.show(BreakpointFact{breakpoint, {}});
    const bool is_pending =
        breakpoint.binding == Breakpoint::Binding::none && !is_python_file(breakpoint.location.file);
    context.show(Message{
        fmt::format("Set {}{}.\n", describe(breakpoint), is_pending ? ", to bind when its code is loaded" : "")});
}

// With no numbers, all of them.
std::set<int> numbers_in(const CommandContext& context, std::string_view text) {
    std::set<int> numbers;
    for (const auto word : core::split(text, ' ')) {
        if (!word.empty()) numbers.insert(breakpoint_number(context, word));
    }
    if (!numbers.empty()) return numbers;
    for (const auto& entry : context.job.breakpoints().all()) numbers.insert(entry.first);
    return numbers;
}

std::string summary(const Breakpoint& breakpoint) {
    std::string text = breakpoint.command.empty() ? describe(breakpoint.location) : breakpoint.command;
    if (!breakpoint.location.condition.empty()) text += " if " + breakpoint.location.condition;
    if (breakpoint.moved_to) text += fmt::format(", moved to line {}", *breakpoint.moved_to);
    if (const HitCondition& hits = breakpoint.hit_condition; hits != HitCondition{})
        text += fmt::format(", for hits {} {}", hits.comparison, hits.count);
    if (!breakpoint.log_message.empty()) text += fmt::format(", logs `{}`", breakpoint.log_message);
    if (breakpoint.temporary) text += ", temporary";
    if (!breakpoint.enabled) text += ", disabled";
    if (breakpoint.hits > 0)
        return text + fmt::format(", hit {} time{}", breakpoint.hits, breakpoint.hits == 1 ? "" : "s");
    return breakpoint.binding == Breakpoint::Binding::none && breakpoint.command.empty() ? text + ", not bound yet"
                                                                                         : text;
}

void set_filter(CommandContext& context, std::string_view name, bool ExceptionFilters::*filter,
                std::string_view arguments) {
    if (!arguments.empty() && arguments != "off")
        throw bad_arguments(fmt::format("write `catch {0}`, or `catch {0} off`", name));
    if (!context.job.controls_python(context.focus.process()))
        throw python_is_not_controlled("cannot stop at exceptions");
    ExceptionFilters filters = context.job.breakpoints().filters();
    filters.*filter = arguments.empty();
    context.job.ask(request::SetFilters{filters});
}

}  // namespace

int breakpoint_number(const CommandContext& context, std::string_view text) {
    if (text != "$bpnum") return number_argument(text, 1);
    const auto& all = context.job.breakpoints().all();
    if (all.empty()) throw not_found("there is no breakpoint");
    return all.rbegin()->first;
}

void set_breakpoint(CommandContext& context, std::string_view arguments) { add(context, arguments, false); }
void set_temporary_breakpoint(CommandContext& context, std::string_view arguments) { add(context, arguments, true); }

void delete_breakpoints(CommandContext& context, std::string_view arguments) {
    context.job.ask(request::DeleteBreakpoints{numbers_in(context, arguments)});
}

void enable_breakpoints(CommandContext& context, std::string_view arguments) {
    context.job.ask(request::EditBreakpoints{.numbers = numbers_in(context, arguments), .enabled = true});
}

void disable_breakpoints(CommandContext& context, std::string_view arguments) {
    context.job.ask(request::EditBreakpoints{.numbers = numbers_in(context, arguments), .enabled = false});
}

void set_condition(CommandContext& context, std::string_view arguments) {
    const auto [number, text] = core::split_word(arguments);
    context.job.ask(
        request::EditBreakpoints{.numbers = {breakpoint_number(context, number)}, .condition = std::string(text)});
}

void set_hit_condition(CommandContext& context, std::string_view arguments) {
    const auto [number, text] = core::split_word(arguments);
    context.job.ask(request::EditBreakpoints{.numbers = {breakpoint_number(context, number)},
                                             .hit_condition = parse_hit_condition(text)});
}

void set_log_message(CommandContext& context, std::string_view arguments) {
    const auto [number, text] = core::split_word(arguments);
    context.job.ask(
        request::EditBreakpoints{.numbers = {breakpoint_number(context, number)}, .log_message = std::string(text)});
}

void catch_raise(CommandContext& context, std::string_view arguments) {
    set_filter(context, "raise", &ExceptionFilters::raised_in_python, arguments);
}

void catch_failure(CommandContext& context, std::string_view arguments) {
    set_filter(context, "failure", &ExceptionFilters::test_failures, arguments);
}

void ignore_hits(CommandContext& context, std::string_view arguments) {
    const auto [number, text] = core::split_word(arguments);
    const int count = number_argument(text, 0);
    context.job.ask(request::IgnoreHits{context.focus.process(), numbers_in(context, number), count});
}

void list_breakpoints(CommandContext& context, std::string_view /*arguments*/) {
    std::string text;
    for (const auto& [number, breakpoint] : context.job.breakpoints().all()) {
        context.show(BreakpointFact{breakpoint, context.state.commands[number]});
        text += fmt::format("{:3}  {}\n", number, summary(breakpoint));
        for (const std::string& command : context.state.commands[number]) text += fmt::format("{:7}{}\n", "", command);
    }
    context.show(Message{text.empty() ? "No breakpoints.\n" : text});
}

}  // namespace pycudadbg::gdb::handlers
