// The commands that show source.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/process/proc.hpp"
#include "core/util/definitions.hpp"
#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb::handlers {
namespace {

constexpr int lines_listed = 10;
constexpr int last_line = std::numeric_limits<int>::max() - lines_listed;

core::SourceLines lines_without_file(const View& view, const core::Path& file) {
    const auto frame = std::ranges::find(view.stack.frames, file, &core::Frame::file);
    return frame == view.stack.frames.end() ? nullptr : frame->source;
}

std::vector<std::string> lines_of(const View& view, const core::Path& file) {
    if (const auto lines = lines_without_file(view, file)) return *lines;
    return core::read_source_lines(core::through_root(view.root, file)).value_or(std::vector<std::string>{});
}

core::Path find_source(const CommandContext& context, const View& view, const core::Path& tail) {
    const auto& frames = view.stack.frames;
    const auto is_it = [&](const core::Path& file) { return core::has_tail(file, tail); };
    if (const auto frame = std::ranges::find_if(frames, is_it, &core::Frame::file); frame != frames.end())
        return frame->file;
    const auto sources = context.job.sources(tail);
    return sources.empty() ? context.job.folder() / tail : sources.front();
}

bool is_indented_source(const core::Path& file) { return is_python_file(file) || core::is_cython_source(file); }

// `Model.forward` is a `forward` within a `Model`.
std::optional<Location> find_in_python(const View& view, const std::vector<core::Path>& files, std::string_view name) {
    const auto parts = core::split(name, '.');
    for (const core::Path& file : files) {
        core::Definition owner{.name = file.stem(), .first_line = 0, .last_line = last_line};
        for (const core::Definition& each : is_indented_source(file) ? core::python_definitions(lines_of(view, file))
                                                                     : std::vector<core::Definition>{}) {
            const bool is_in_owner =
                parts.size() == 1 || (owner.name == parts[parts.size() - 2] && each.first_line <= owner.last_line);
            if (each.name == parts.back() && is_in_owner) return Location{file, each.first_line};
            if (parts.size() > 1 && each.name == parts[parts.size() - 2]) owner = each;
        }
    }
    return std::nullopt;
}

// First in the language of the selected frame.
Location find_function(const CommandContext& context, const View& view, const Location& wanted) {
    std::vector<core::Path> files;
    if (view.is_in_python()) files.push_back(view.frame().file);
    for (const core::Frame& frame : view.stack.frames) {
        if (frame.user) files.push_back(frame.file);
    }
    std::ranges::move(context.job.sources(), std::back_inserter(files));
    if (!wanted.file.empty()) files = {find_source(context, view, wanted.file)};
    const auto in_python = find_in_python(view, files, wanted.function);
    if (in_python && view.is_in_python()) return *in_python;

    const auto compiled = context.job.ask(request::FindFunction{view.frame_id(), describe(wanted)});
    if (!compiled.empty()) return {find_source(context, view, compiled.front().file), compiled.front().line};
    if (in_python) return *in_python;
    throw not_found(
        fmt::format("there is no function `{}` in your Python files, or in the code that is loaded", wanted.function),
        "write `list FILE:LINE`");
}

Location find_place(const CommandContext& context, const View& view, const core::Path& here, std::string_view text) {
    if (core::parse_number<std::int64_t>(text)) return {here, number_argument(text, 1)};
    Location place;
    try {
        place = parse_location(text, context.job.folder());
    } catch (const core::RequestError&) {
        throw bad_arguments(fmt::format("`list` does not take `{}`", text),
                            "write a line, FILE:LINE or a function, then optionally `,LINE`");
    }
    return place.line == 0 ? find_function(context, view, place)
                           : Location{find_source(context, view, place.file), place.line};
}

void show_lines(const CommandContext& context, const View& view, const core::Path& file, int first, int last) {
    if (file.empty()) throw not_found("there is no source file here", "write `list FILE:LINE`");
    const bool is_here = !view.stack.frames.empty() && view.frame().file == file;
    context.state.listing = {file, std::min(last, last_line - 1) + 1};
    context.show(
        SourceShown{file, first, last, is_here ? view.frame().line : 0, view.root, lines_without_file(view, file)});
}

}  // namespace

void list_source(CommandContext& context, std::string_view arguments) {
    const View view = context.view();
    const core::Frame here = view.stack.frames.empty() ? core::Frame{} : view.frame();
    const auto around = [](int line) { return std::clamp(line - lines_listed / 2, 1, last_line); };
    auto [file, first] = context.state.listing;
    if (file.empty()) std::tie(file, first) = std::pair(here.file, around(here.line));

    // A function's parameters have commas too.
    const std::size_t comma = arguments.ends_with(')') ? std::string_view::npos : arguments.rfind(',');
    const std::string_view start = core::trim(arguments.substr(0, comma));
    const std::string_view end = comma == std::string_view::npos ? "" : core::trim(arguments.substr(comma + 1));
    if (!start.empty()) {
        const Location place = find_place(context, view, file, start);
        file = place.file;
        first = comma == std::string_view::npos ? around(place.line) : std::min(place.line, last_line);
    }
    if (end.empty()) return show_lines(context, view, file, first, first + lines_listed - 1);
    const int last = number_argument(end, start.empty() ? 1 : first);
    show_lines(context, view, file, start.empty() ? std::max(1, last - lines_listed + 1) : first, last);
}

void list_function(CommandContext& context, std::string_view /*arguments*/) {
    const View view = context.view();
    const core::Frame& here = view.frame();
    const auto lines = lines_of(view, here.file);
    if (view.is_in_python() || core::is_cython_source(here.file)) {
        const auto around =
            here.function == "<module>" ? std::nullopt : core::python_definition_around(lines, here.line);
        return show_lines(context, view, here.file, around ? around->first_line : 1,
                          around ? around->last_line : last_line);
    }
    int first = 0;
    for (const Location& start : context.job.ask(request::FindFunction{view.frame_id(), here.function})) {
        if (start.file.filename() == here.file.filename() && start.line <= here.line)
            first = std::max(first, start.line);
    }
    if (first == 0) throw not_found("the debugger does not say where this function starts", "use `list`");
    show_lines(context, view, here.file, first, std::max(here.line, core::end_of_braced_function(lines, first)));
}

}  // namespace pycudadbg::gdb::handlers
