#include <fmt/core.h>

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

}  // namespace

void backtrace(CommandContext& context, std::string_view arguments) {
    if (!arguments.empty() && arguments != "all") {
        throw refusal(fmt::format("`bt` does not take `{}`", arguments), "write `bt`, or `bt all` for the glue too");
    }
    static_cast<void>(focus_of(context).frame());
    context.show(StackShown{focus_of(context).view(), !arguments.empty()});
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
