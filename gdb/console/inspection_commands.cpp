#include <fmt/core.h>
#include <regex.h>

#include <algorithm>

#include "core/stack/printer.hpp"
#include "core/util/text.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb::handlers {
namespace {

constexpr int lines_listed = 10;

Focus& focus_of(CommandContext& context) { return context.job.attachment().focus(); }

void show_focus(CommandContext& context, bool is_new_thread = false) {
    static_cast<void>(focus_of(context).frame());  // Refuses if there is none.
    context.show(FocusMoved{focus_of(context).view(), is_new_thread});
}

void list_variables(CommandContext& context, bool with_locals) {
    const auto values = context.job.attachment().values().variables(with_locals);
    if (values.empty()) context.show(Message{with_locals ? "No locals.\n" : "No arguments.\n"});
    for (const Value& value : values) context.show(value);
}

core::Path find_source(CommandContext& context, const core::Path& tail) {
    const auto& frames = focus_of(context).view().stack.frames;
    const auto is_it = [&](const core::Path& file) { return core::has_tail(file, tail); };
    if (const auto frame = std::ranges::find_if(frames, is_it, &core::Frame::file); frame != frames.end()) {
        return frame->file;
    }
    const auto sources = context.job.sources();
    const auto source = std::ranges::find_if(sources, is_it);
    return source != sources.end() ? *source : context.job.folder() / tail;
}

void show_stack(CommandContext& context, std::string_view arguments) {
    const auto [first_word, rest] = core::split_word(arguments);
    const bool with_glue = first_word == "all";
    const std::string_view count_text = with_glue ? rest : arguments;
    const auto count = core::parse_number<std::size_t>(count_text);
    if (!count_text.empty() && count.value_or(0) == 0)
        throw refusal(fmt::format("`bt` does not take `{}`", arguments),
                      "write `bt`, `bt COUNT`, or `bt all` for the glue too");
    static_cast<void>(focus_of(context).frame());
    View view = focus_of(context).view();
    if (count && *count < view.stack.frames.size()) {
        const std::size_t left_out = view.stack.frames.size() - *count;
        view.stack.frames.resize(*count);
        std::erase_if(view.stack.seams, [&](const core::Seam& seam) { return seam.before_frame >= *count; });
        core::add_seam(view.stack, fmt::format("{} more frame{}", left_out, left_out == 1 ? "" : "s"));
    }
    context.show(StackShown{view, with_glue});
}

// "all", "3", "2-5", or one of gdb's flags, such as "-ascending".
bool is_choice_of_threads(std::string_view word) { return word == "all" || word.find_first_of("-0123456789") == 0; }

bool is_chosen_by(int thread, std::string_view choice) {
    const auto bounds = core::split(choice, '-');
    return choice == "all" || (core::parse_number<int>(bounds.front()).value_or(thread + 1) <= thread &&
                               thread <= core::parse_number<int>(bounds.back()).value_or(0));
}

}  // namespace

void backtrace(CommandContext& context, std::string_view arguments) { show_stack(context, arguments); }

// The debugger's own `bt` would know nothing of Python, or of the libraries whose symbols it has not read.
void apply_to_threads(CommandContext& context, std::string_view arguments) {
    std::string_view command = arguments;
    std::vector<std::string_view> choices;
    for (auto words = core::split_word(command); is_choice_of_threads(words.first); words = core::split_word(command)) {
        if (!words.first.starts_with('-')) choices.push_back(words.first);
        command = words.second;
    }
    const auto stack_arguments = arguments_if(backtrace, command);
    if (!stack_arguments || choices.empty() || core::contains(*stack_arguments, "full"))
        return context.job.attachment().pass_through(fmt::format("thread apply {}", arguments));

    Focus& focus = focus_of(context);
    const View before = focus.view();
    bool has_any = false;
    for (const ThreadSummary& thread : context.job.attachment().list_threads()) {
        if (std::ranges::none_of(choices, std::bind_front(is_chosen_by, core::number(thread.number)))) continue;
        has_any = true;
        focus.select_thread(thread.number);
        context.show(Message{fmt::format("Thread {} (tid {}, {})\n", core::number(thread.number),
                                         core::number(thread.identity.id), thread.identity.name)});
        show_stack(context, *stack_arguments);
    }
    if (!has_any) throw refusal("there is no such thread", "`info threads` lists them");
    before.gpu ? focus.switch_gpu_thread("") : focus.select_thread(before.thread);
    if (before.selected < focus.view().stack.frames.size()) focus.select_frame(before.selected);
}

// As the debugger would, had it loaded them by itself.
void list_libraries(CommandContext& context, std::string_view arguments) {
    regex_t pattern;
    if (regcomp(&pattern, std::string(arguments).c_str(), REG_NOSUB) != 0)
        throw refusal(fmt::format("`{}` is not a regular expression", arguments));
    const core::AtExit free_pattern([&] { regfree(&pattern); });
    std::string text;
    for (const auto& [library, has_symbols_read] : context.job.attachment().list_libraries()) {
        if (regexec(&pattern, library->path().c_str(), 0, nullptr, 0) != 0) continue;
        text += fmt::format("{:#018x}  {:#018x}  {:<9}  {:<10}  {}\n", library->range().begin.value,
                            library->range().end.value, has_symbols_read ? "Yes" : "On demand",
                            library->debug_info() != nullptr ? "Yes" : "No", library->path().string());
    }
    context.show(Message{text.empty()
                             ? "No library matches.\n"
                             : fmt::format("{:<20}{:<20}Syms Read  Debug info  Library\n{}", "From", "To", text)});
}

void up(CommandContext& context, std::string_view arguments) {
    focus_of(context).move(number_argument(arguments, 1, 1));
    show_focus(context);
}

void down(CommandContext& context, std::string_view arguments) {
    focus_of(context).move(-number_argument(arguments, 1, 1));
    show_focus(context);
}

void frame(CommandContext& context, std::string_view arguments) {
    if (!arguments.empty()) focus_of(context).select_frame(static_cast<std::size_t>(number_argument(arguments, 0)));
    show_focus(context);
}

void thread(CommandContext& context, std::string_view arguments) {
    if (!arguments.empty() && !core::parse_number<int>(arguments)) {
        return context.job.attachment().pass_through(fmt::format("thread {}", arguments));
    }
    if (!arguments.empty()) focus_of(context).select_thread(ThreadNumber{number_argument(arguments, 1)});
    show_focus(context, true);
}

void cuda(CommandContext& context, std::string_view arguments) {
    const bool is_question = arguments.find_first_of("0123456789") == std::string_view::npos;
    if (is_question) return context.job.attachment().pass_through(fmt::format("cuda {}", arguments));
    focus_of(context).switch_gpu_thread(arguments);
    show_focus(context, true);
}

void list_threads(CommandContext& context, std::string_view /*arguments*/) {
    const View& view = focus_of(context).view();
    const core::TextStyle style{.folder = context.job.folder()};
    std::string text;
    for (const ThreadSummary& thread : context.job.attachment().list_threads()) {
        text += fmt::format("{} {:<3} tid {:<7} {:<15} {}\n", thread.number == view.thread && !view.gpu ? '*' : ' ',
                            core::number(thread.number), core::number(thread.identity.id),
                            core::printable(thread.identity.name),
                            thread.frame ? core::describe(*thread.frame, style) : "");
    }
    if (view.gpu) text += fmt::format("* GPU {}\n", coordinates(*view.gpu));
    context.show(Message{text});
}

void print(CommandContext& context, std::string_view arguments) {
    std::string_view format;
    if (arguments.starts_with('/')) std::tie(format, arguments) = core::split_word(arguments);
    if (arguments.empty()) throw refusal("`print` needs an expression");
    context.show(context.job.attachment().values().evaluate(arguments, format));
}

void stats(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) throw refusal("`stats` needs an expression", "give a tensor, an array or POINTER@COUNT");
    context.show(context.job.attachment().values().summarize(arguments));
}

void save(CommandContext& context, std::string_view arguments) {
    const bool is_quoted = arguments.ends_with(".npy\"") || arguments.ends_with(".npy'");
    const auto start = is_quoted ? arguments.rfind(arguments.back(), arguments.size() - 2) : arguments.rfind(' ');
    if ((!is_quoted && !arguments.ends_with(".npy")) || start == std::string_view::npos || start == 0) {
        const auto kind = core::split_word(arguments).first;
        if (kind == "breakpoints" || kind == "gdb-index" || kind == "tracepoints")
            return context.job.attachment().pass_through(fmt::format("save {}", arguments));
        throw refusal("`save` needs an expression and a file",
                      "write `save EXPRESSION FILE.npy`, with quotes around a name that has spaces");
    }
    const std::string_view file = arguments.substr(start + 1, arguments.size() - start - (is_quoted ? 2 : 1));
    context.show(Message{context.job.attachment().values().save(core::trim(arguments.substr(0, start)), file)});
}

void list_locals(CommandContext& context, std::string_view /*arguments*/) { list_variables(context, true); }
void list_arguments(CommandContext& context, std::string_view /*arguments*/) { list_variables(context, false); }

void list_source(CommandContext& context, std::string_view arguments) {
    const View& view = focus_of(context).view();
    const core::Frame here = view.stack.frames.empty() ? core::Frame{} : focus_of(context).frame();
    ListPosition& position = context.listing;
    const auto around = [](int line) { return std::max(1, line - lines_listed / 2); };
    if (position.file.empty()) position = {here.file, around(here.line)};

    if (core::parse_number<int>(arguments)) {
        position.next_line = around(number_argument(arguments, 1));
    } else if (!arguments.empty()) {
        const Location location = parse_location(arguments, context.job.folder());
        if (location.line == 0)
            throw refusal("`list` does not take a function", "write `list LINE` or `list FILE:LINE`");
        position = {find_source(context, location.file), around(location.line)};
    }
    if (position.file.empty()) throw refusal("there is no source file here", "write `list FILE:LINE`");
    const int first = std::min(position.next_line, std::numeric_limits<int>::max() - lines_listed);
    position.next_line = first + lines_listed;
    context.show(SourceShown{position.file, first, position.next_line - 1, position.file == here.file ? here.line : 0,
                             view.root});
}

}  // namespace pycudadbg::gdb::handlers
