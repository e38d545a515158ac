#include <fmt/core.h>
#include <regex.h>

#include <algorithm>

#include "core/array/whole_array.hpp"
#include "core/stack/printer.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb::handlers {
namespace {

// Outwards if positive. Glue is skipped while there is a frame of the user's beyond it.
void move_by_frames(CommandContext& context, int frames) {
    View view = context.view();
    const auto& all = view.stack.frames;
    const std::ptrdiff_t direction = frames > 0 ? 1 : -1;
    const bool skips_glue = view.frame().user || std::ranges::any_of(all, &core::Frame::user);
    const std::size_t start = view.selected;
    int remaining = std::abs(frames);
    for (auto at = static_cast<std::ptrdiff_t>(start) + direction; remaining > 0 && at >= 0 && at < std::ssize(all);
         at += direction) {
        if (skips_glue && at != 0 && !all[static_cast<std::size_t>(at)].user) continue;
        view.selected = static_cast<std::size_t>(at);
        --remaining;
    }
    if (view.selected != start) return context.move_to(view);
    if (frames < 0) throw not_found("this is the innermost frame");
    throw not_found("there is no frame of yours above this one", "`bt all` lists the glue, and `frame N` selects it");
}

void list_variables(CommandContext& context, bool with_locals) {
    using Scope = request::ListVariables::Scope;
    const auto values =
        context.job.ask(request::ListVariables{context.focus.frame(), with_locals ? Scope::locals : Scope::arguments});
    if (values.empty()) context.show(Message{with_locals ? "No locals.\n" : "No arguments.\n"});
    for (const Value& value : values) context.show(value);
}

void show_frames_with_variables(CommandContext& context, const View& view, std::size_t count) {
    const core::TextStyle style{.folder = context.job.folder()};
    for (std::size_t index = 0; index < count; ++index) {
        const core::Frame& frame = view.stack.frames[index];
        if (!frame.user) continue;
        context.show(Message{core::format_frame(frame, index, style)});
        context.show(FrameFact{frame, index});
        try {
            for (const Value& value : context.job.ask(request::ListVariables{view.frame_id(index)}))
                context.show(value);
        } catch (const core::RequestError& refused) {
            if (!context.job.stop_of(context.focus.process())) throw;
            context.show(Message{fmt::format("({})\n", refused.what())});
        }
    }
}

void show_stack(CommandContext& context, View view, std::string_view arguments) {
    const auto [first_word, rest] = core::split_word(arguments);
    const bool with_glue = first_word == "all";
    const std::string_view count_text = with_glue || first_word == "full" ? rest : arguments;
    const auto count = core::parse_number<std::size_t>(count_text);
    if (!count_text.empty() && count.value_or(0) == 0)
        throw bad_arguments(fmt::format("`bt` does not take `{}`", arguments),
                            "write `bt`, `bt COUNT`, `bt all` for the glue too, or `bt full` for the variables");
    static_cast<void>(view.frame());
    if (first_word == "full")
        return show_frames_with_variables(context, view, std::min(count.value_or(SIZE_MAX), view.stack.frames.size()));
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

std::optional<core::Address> address_in(std::string_view text) {
    const auto number = core::parse_number<std::uint64_t>(text, text.starts_with("0x") ? 16 : 10);
    return number ? std::optional(core::Address{*number}) : std::nullopt;
}

}  // namespace

void backtrace(CommandContext& context, std::string_view arguments) { show_stack(context, context.view(), arguments); }

// The debugger's own would know nothing of Python, or of the libraries whose symbols it has not read.
void apply_to_threads(CommandContext& context, std::string_view arguments) {
    std::string_view command = arguments;
    std::vector<std::string_view> choices;
    for (auto words = core::split_word(command); is_choice_of_threads(words.first); words = core::split_word(command)) {
        if (!words.first.starts_with('-')) choices.push_back(words.first);
        command = words.second;
    }
    // Registers are those of a thread's innermost frame, which only the debugger selects.
    if (!is_ours(command) || choices.empty() || core::contains(command, "$"))
        return context.pass_through(fmt::format("thread apply {}", arguments));
    if (moves_program(command))
        throw not_possible("`thread apply` cannot run the program", "select one thread with `thread N`");

    const FrameId before = context.focus.frame();
    const core::AtExit go_back([&] {
        if (context.job.stop_of(context.focus.process())) context.focus.move_to(before);
    });
    bool has_any = false;
    for (const ThreadSummary& thread : context.job.ask(request::ListThreads{context.focus.process(), true})) {
        if (std::ranges::none_of(choices, std::bind_front(is_chosen_by, core::number(thread.number)))) continue;
        has_any = true;

        context.show(Message{fmt::format("Thread {} (tid {}, {})\n", core::number(thread.number),
                                         core::number(thread.id), thread.name)});
        context.show(ThreadFact{thread, true});
        context.focus.move_to({{context.focus.process(), thread.number}});
        context.execute(command);
    }
    if (!has_any) throw not_found("there is no such thread", "`info threads` lists them");
}

// As the debugger would, had it loaded them by itself.
void list_libraries(CommandContext& context, std::string_view arguments) {
    regex_t pattern;
    if (regcomp(&pattern, std::string(arguments).c_str(), REG_NOSUB) != 0)
        throw bad_arguments(fmt::format("`{}` is not a regular expression", arguments));
    const core::AtExit free_pattern([&] { regfree(&pattern); });
    std::string text;
    for (const LibrarySummary& library : context.job.ask(request::ListLibraries{context.focus.process()})) {
        if (regexec(&pattern, library.path.c_str(), 0, nullptr, 0) != 0) continue;
        context.show(library);
        text += fmt::format("{:#018x}  {:#018x}  {:<9}  {:<10}  {}\n", library.range.begin.value,
                            library.range.end.value, library.has_symbols_read ? "Yes" : "On demand",
                            library.has_debug_info ? "Yes" : "No", library.path.string());
    }
    context.show(Message{text.empty()
                             ? "No library matches.\n"
                             : fmt::format("{:<20}{:<20}Syms Read  Debug info  Library\n{}", "From", "To", text)});
}

void up(CommandContext& context, std::string_view arguments) {
    move_by_frames(context, number_argument(arguments, 1, 1));
}

void down(CommandContext& context, std::string_view arguments) {
    move_by_frames(context, -number_argument(arguments, 1, 1));
}

void frame(CommandContext& context, std::string_view arguments) {
    View view = context.view();
    if (!arguments.empty()) view.selected = view.index_of(view.frame_id(number_argument(arguments, 0)));
    context.move_to(view);
}

void thread(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) return context.move_to(context.view(), true);
    if (!core::parse_number<int>(arguments)) return context.pass_through(fmt::format("thread {}", arguments));
    const ThreadId chosen{context.focus.process(), ThreadNumber{number_argument(arguments, 1)}};
    context.move_to(context.job.ask(request::ReadStack{{chosen}}), true);
}

void cuda(CommandContext& context, std::string_view arguments) {
    const bool is_question = arguments.find_first_of("0123456789") == std::string_view::npos;
    if (is_question) return context.pass_through(fmt::format("cuda {}", arguments));
    const request::FindGpuThread find{context.focus.process(), context.focus.gpu_thread(), std::string(arguments)};
    context.move_to(context.job.ask(find), true);
}

void list_threads(CommandContext& context, std::string_view /*arguments*/) {
    const View view = context.view();
    const core::TextStyle style{.folder = context.job.folder()};
    std::string text;
    for (const ThreadSummary& thread : context.job.ask(request::ListThreads{context.focus.process(), true})) {
        const bool is_in_focus = thread.number == view.thread && !view.gpu;
        context.show(ThreadFact{thread, is_in_focus});
        text += fmt::format("{} {:<3} tid {:<7} {:<15} {}\n", is_in_focus ? '*' : ' ', core::number(thread.number),
                            core::number(thread.id), core::printable(thread.name),
                            thread.frame ? core::describe(*thread.frame, style) : "");
    }
    if (view.gpu) text += fmt::format("* GPU {}\n", coordinates(*view.gpu));
    context.show(Message{text});
}

void print(CommandContext& context, std::string_view arguments) {
    std::string_view format;
    if (arguments.starts_with('/')) std::tie(format, arguments) = core::split_word(arguments);
    if (arguments.empty()) throw bad_arguments("`print` needs an expression");
    context.show(
        context.job.ask(request::Evaluate{context.focus.frame(), std::string(arguments), std::string(format)}));
}

void print_in_lines(CommandContext& context, std::string_view arguments) {
    if (arguments.empty()) throw bad_arguments("`pp` needs an expression");
    context.show(context.job.ask(request::Evaluate{context.focus.frame(), std::string(arguments), "", true}));
}

void stats(CommandContext& context, std::string_view arguments) {
    if (arguments.empty())
        throw bad_arguments("`stats` needs an expression", "give a tensor, an array or POINTER@COUNT");
    context.show(context.job.ask(request::Summarize{context.focus.frame(), std::string(arguments)}));
}

void whose(CommandContext& context, std::string_view arguments) {
    constexpr const char* examples = "give a number, a pointer, or `x.data_ptr()` in Python";
    if (arguments.empty()) throw bad_arguments("`whose` needs an address", examples);
    auto address = address_in(arguments);
    if (!address) {
        const Value value = context.job.ask(request::Evaluate{context.focus.frame(), std::string(arguments)});
        address = address_in(core::split_word(value.text).first);  // A pointer may have its text after it.
    }
    if (!address) throw bad_arguments(fmt::format("`{}` is not an address", arguments), examples);
    const auto allocation = context.job.ask(request::FindAllocation{context.focus.process(), *address});
    if (!allocation) return context.show(Message{"The program has no GPU memory.\n"});
    context.show(AllocationFact{*address, *allocation});
    context.show(Message{fmt::format("{:#x} is {}.\n", address->value,
                                     core::describe_address(*address, *allocation, {.folder = context.job.folder()}))});
}

void save(CommandContext& context, std::string_view arguments) {
    const bool is_quoted = arguments.ends_with(".npy\"") || arguments.ends_with(".npy'");
    const auto start = is_quoted ? arguments.rfind(arguments.back(), arguments.size() - 2) : arguments.rfind(' ');
    if ((!is_quoted && !arguments.ends_with(".npy")) || start == std::string_view::npos || start == 0) {
        const auto kind = core::split_word(arguments).first;
        if (kind == "gdb-index" || kind == "tracepoints")
            return context.pass_through(fmt::format("save {}", arguments));
        throw bad_arguments("`save` needs an expression and a file",
                            "write `save EXPRESSION FILE.npy`, with quotes around a name that has spaces");
    }
    const core::Path file =
        context.state.folder / arguments.substr(start + 1, arguments.size() - start - (is_quoted ? 2 : 1));
    const std::string expression(core::trim(arguments.substr(0, start)));
    const SavedArray saved = context.job.ask(request::SaveArray{context.focus.frame(), expression, file});
    context.show(SavedArrayFact{core::resolved(file), saved});
    const auto& [array, type] = saved;
    context.show(Message{fmt::format("Wrote {}: shape [{}], {}{}{}.\n", file.string(), core::join(array.shape, ", "),
                                     type, type == array.element.name ? "" : ", as NumPy has no " + array.element.name,
                                     core::note_on_whole(array))});
}

void list_locals(CommandContext& context, std::string_view /*arguments*/) { list_variables(context, true); }
void list_arguments(CommandContext& context, std::string_view /*arguments*/) { list_variables(context, false); }

}  // namespace pycudadbg::gdb::handlers
