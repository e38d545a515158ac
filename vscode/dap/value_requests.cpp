#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/util/text.hpp"
#include "gdb/mi/expression.hpp"
#include "vscode/dap/requests.hpp"

namespace pycudadbg::vscode::dap::requests {
namespace {

using Kind = Container::Kind;

constexpr std::int64_t largest_page = 10'000;

// Variables and evaluations differ in what they call the text.
Json value_entry(Adapter& adapter, const FramePlace& frame, const gdb::Value& value, const char* text_key) {
    const gdb::PartCount parts = adapter.session().values().count_parts(value);
    const bool has_parts = parts.has_named || parts.indexed > 0;
    Json entry = {{text_key, value.text},
                  {"variablesReference", has_parts ? adapter.containers().add({frame, Kind::value, value}) : 0}};
    if (parts.indexed > 0)
        entry["indexedVariables"] = std::min<std::int64_t>(parts.indexed, std::numeric_limits<int>::max());
    return entry;
}

std::vector<gdb::Value> contents_of(gdb::Values& values, const Container& container, const Json& arguments) {
    if (container.kind == Kind::locals) return values.variables_as_they_lie();
    if (container.kind == Kind::globals) return values.globals();
    const bool is_indexed = values.count_parts(container.value).indexed > 0;
    if (arguments.value("filter", "") == (is_indexed ? "named" : "indexed")) return {};
    const std::int64_t count = arguments.value("count", 0U);
    return values.parts(container.value, arguments.value("start", 0U),
                        count == 0 ? largest_page : std::min(count, largest_page));
}

FramePlace frame_in_focus(const Adapter& adapter) {
    const gdb::View& view = adapter.session().focus().view();
    return {thread_in(view), view.selected};
}

// With no frame, the focus stays.
FramePlace selected_frame(Adapter& adapter, const Json& arguments) {
    adapter.require_stop();
    return arguments.contains("frameId") ? adapter.frames().at(arguments["frameId"]) : frame_in_focus(adapter);
}

FramePlace enter(const Adapter& adapter, const FramePlace& frame) {
    if (frame != frame_in_focus(adapter)) select_frame(adapter.session(), frame);
    return frame;
}

std::string run_in_console(Adapter& adapter, std::string_view command, const FramePlace& selected) {
    const int stop = adapter.stop_number();
    std::string shown = adapter.execute(command);
    if (adapter.stop_number() == stop) adapter.move_console(selected, frame_in_focus(adapter));
    return shown;
}

// The protocol counts UTF-16's code units.
int utf16_units(char byte) {
    const auto bits = static_cast<unsigned char>(byte);
    if (bits >= 0xf0) return 2;
    return (bits & 0xc0U) == 0x80 ? 0 : 1;
}

int utf16_length(std::string_view text) {
    return std::transform_reduce(text.begin(), text.end(), 0, std::plus(), utf16_units);
}

std::string_view utf16_prefix(std::string_view text, std::int64_t length) {
    std::size_t size = 0;
    while (size < text.size() && (length -= utf16_units(text[size])) >= 0) ++size;
    return text.substr(0, size);
}

// A variable called `step` or `list` comes before the command. A backtick forces one.
std::optional<std::string_view> command_in(Adapter& adapter, std::string_view line) {
    if (line.starts_with('`')) return line.substr(1);
    if (!gdb::Commands::is_spelled_out(line)) return std::nullopt;
    return adapter.session().values().has_variable(core::split_word(line).first) ? std::nullopt : std::optional(line);
}

}  // namespace

Json scopes(Adapter& adapter, const Json& arguments) {
    const FramePlace place = enter(adapter, selected_frame(adapter, {{"frameId", arguments.at("frameId")}}));
    const core::Frame& frame = adapter.session().focus().frame();
    Json list = Json::array();
    const auto add = [&](const char* name, Kind kind) {
        list.push_back(
            {{"name", name}, {"variablesReference", adapter.containers().add({place, kind})}, {"expensive", false}});
    };
    if (frame.line > 0) add("Locals", Kind::locals);
    if (frame.python_frame && frame.function != "<module>") add("Globals", Kind::globals);
    return {{"scopes", list}};
}

Json variables(Adapter& adapter, const Json& arguments) {
    gdb::Attachment& session = adapter.session();
    Container& container = adapter.containers().at(arguments.at("variablesReference"));
    select_frame(session, container.frame);
    Json list = Json::array();
    for (const gdb::Value& value : contents_of(session.values(), container, arguments)) {
        Json entry = value_entry(adapter, container.frame, value, "value");
        entry["name"] = value.expression;
        if (!value.path.empty()) entry["evaluateName"] = value.path;
        list.push_back(std::move(entry));
        container.shown.push_back(value);
    }
    return {{"variables", list}};
}

Json set_variable(Adapter& adapter, const Json& arguments) {
    gdb::Attachment& session = adapter.session();
    const Container& container = adapter.containers().at(arguments.at("variablesReference"));
    const auto found =
        std::ranges::find(container.shown, arguments.at("name").get<std::string>(), &gdb::Value::expression);
    if (found == container.shown.end() || found->path.empty()) throw gdb::refusal("this cannot be assigned to");
    select_frame(session, container.frame);
    return value_entry(adapter, container.frame,
                       session.values().assign(found->path, arguments.at("value").get<std::string>()), "value");
}

Json evaluate(Adapter& adapter, const Json& arguments) {
    const std::string text(core::trim(arguments.at("expression").get<std::string>()));
    const std::string context = arguments.value("context", "");
    const FramePlace selected = selected_frame(adapter, arguments);
    const FramePlace frame = enter(adapter, context == "repl" ? adapter.console_frame(selected) : selected);
    if (const auto command = context == "repl" ? command_in(adapter, text) : std::nullopt)
        return {{"result", run_in_console(adapter, *command, selected)}, {"variablesReference", 0}};
    if (text.empty() || (context == "hover" && !gdb::is_repeatable(text)))
        throw gdb::refusal("there is nothing to show");
    return value_entry(adapter, frame, adapter.session().values().evaluate(text, ""), "result");
}

Json completions(Adapter& adapter, const Json& arguments) {
    enter(adapter, adapter.console_frame(selected_frame(adapter, arguments)));
    const std::string text = arguments.at("text");
    const auto lines = core::split(text, '\n');
    const std::size_t line = arguments.value("line", 1U) - 1;
    const int first_column = adapter.abilities()->first_column;
    std::string_view typed = utf16_prefix(line < lines.size() ? lines[line] : "",
                                          arguments.at("column").get<int>() - std::int64_t{first_column});
    int cursor = first_column + utf16_length(typed);
    for (const std::string_view earlier : std::span(lines).first(std::min(line, lines.size())))
        cursor += utf16_length(earlier) + 1;
    if (typed.starts_with('`')) typed.remove_prefix(1);

    // Each only adds to what is typed, as editors disagree with the protocol on where a replacement starts.
    Json targets = Json::array();
    for (const std::string& whole : adapter.complete(typed)) {
        if (whole.starts_with(typed) && whole != typed)
            targets.push_back(
                {{"label", whole}, {"text", whole.substr(typed.size())}, {"start", cursor}, {"length", 0}});
    }
    return {{"targets", targets}};
}

}  // namespace pycudadbg::vscode::dap::requests
