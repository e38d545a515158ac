#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "vscode/dap/requests.hpp"

namespace pycudadbg::vscode::dap::requests {
namespace {

namespace request = gdb::request;
using Scope = request::ListVariables::Scope;

constexpr std::int64_t largest_page = 10'000;

// Variables and evaluations differ in what they call the text.
Json value_entry(Adapter& adapter, const gdb::FrameId& frame, const gdb::Value& value, const char* text_key) {
    const gdb::PartCount parts = adapter.ask(request::CountParts{frame, value});
    const bool has_parts = parts.has_named || parts.indexed > 0;
    Json entry = {{text_key, value.text},
                  {"variablesReference", has_parts ? adapter.containers().add({frame, std::nullopt, value}) : 0}};
    if (parts.indexed > 0)
        entry["indexedVariables"] = std::min<std::int64_t>(parts.indexed, std::numeric_limits<int>::max());
    return entry;
}

std::vector<gdb::Value> contents_of(Adapter& adapter, const Container& container, const Json& arguments) {
    if (container.scope) return adapter.ask(request::ListVariables{container.frame, *container.scope});
    const bool is_indexed = adapter.ask(request::CountParts{container.frame, container.value}).indexed > 0;
    if (arguments.value("filter", "") == (is_indexed ? "named" : "indexed")) return {};
    const std::int64_t count = arguments.value("count", 0U);
    return adapter.ask(request::ListParts{container.frame, container.value, arguments.value("start", 0U),
                                          count == 0 ? largest_page : std::min(count, largest_page)});
}

// With none given, that of the console.
gdb::FrameId frame_in(Adapter& adapter, const Json& arguments) {
    gdb::Focus& focus = adapter.console().focus();
    return arguments.contains("frameId") ? adapter.frames().at(arguments["frameId"]) : focus.frame();
}

gdb::FrameId console_frame(Adapter& adapter, const Json& arguments) {
    if (arguments.contains("frameId")) adapter.follow_selection(frame_in(adapter, arguments));
    return adapter.console().focus().frame();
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
std::optional<std::string_view> command_in(Adapter& adapter, const gdb::FrameId& frame, std::string_view line) {
    if (line.starts_with('`')) return line.substr(1);
    if (adapter.console().is_in_block()) return line;
    if (!gdb::Console::is_spelled_out(line)) return std::nullopt;
    const std::string word(core::split_word(line).first);
    return adapter.ask(request::HasVariable{frame, word}) ? std::nullopt : std::optional(line);
}

}  // namespace

Json scopes(Adapter& adapter, const Json& arguments) {
    const gdb::FrameId place = frame_in(adapter, {{"frameId", arguments.at("frameId")}});
    const core::Frame frame = adapter.ask(request::ReadStack{place}).frame();
    Json list = Json::array();
    const auto add = [&](const char* name, Scope scope) {
        list.push_back(
            {{"name", name}, {"variablesReference", adapter.containers().add({place, scope})}, {"expensive", false}});
    };
    if (frame.line > 0) add("Locals", Scope::locals_as_they_lie);
    if (frame.python_frame && frame.function != "<module>") add("Globals", Scope::globals);
    return {{"scopes", list}};
}

Json variables(Adapter& adapter, const Json& arguments) {
    adapter.require_stop();
    Container& container = adapter.containers().at(arguments.at("variablesReference"));
    Json list = Json::array();
    for (const gdb::Value& value : contents_of(adapter, container, arguments)) {
        Json entry = value_entry(adapter, container.frame, value, "value");
        entry["name"] = value.expression;
        if (!value.path.empty()) entry["evaluateName"] = value.path;
        list.push_back(std::move(entry));
        container.shown.push_back(value);
    }
    return {{"variables", list}};
}

Json set_variable(Adapter& adapter, const Json& arguments) {
    adapter.require_stop();
    const Container& container = adapter.containers().at(arguments.at("variablesReference"));
    const auto found =
        std::ranges::find(container.shown, arguments.at("name").get<std::string>(), &gdb::Value::expression);
    if (found == container.shown.end() || found->path.empty()) throw gdb::refusal("this cannot be assigned to");
    return value_entry(adapter, container.frame,
                       adapter.ask(request::Assign{container.frame, found->path, arguments.at("value")}), "value");
}

Json evaluate(Adapter& adapter, const Json& arguments) {
    const std::string text(core::trim(arguments.at("expression").get<std::string>()));
    const std::string context = arguments.value("context", "");
    const gdb::FrameId frame = context == "repl" ? console_frame(adapter, arguments) : frame_in(adapter, arguments);
    if (const auto command = context == "repl" ? command_in(adapter, frame, text) : std::nullopt)
        return {{"result", adapter.execute(*command)}, {"variablesReference", 0}};
    if (text.empty() || (context == "hover" && !core::is_repeatable(text)))
        throw gdb::refusal("there is nothing to show");
    return value_entry(adapter, frame, adapter.ask(request::Evaluate{frame, text}), "result");
}

Json completions(Adapter& adapter, const Json& arguments) {
    console_frame(adapter, arguments);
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
    auto wholes = adapter.console().complete(typed);
    if (!gdb::Console::is_spelled_out(typed))
        std::ranges::move(adapter.console().complete_python(typed), std::back_inserter(wholes));
    for (const std::string& whole : wholes) {
        if (whole.starts_with(typed) && whole != typed)
            targets.push_back(
                {{"label", whole}, {"text", whole.substr(typed.size())}, {"start", cursor}, {"length", 0}});
    }
    return {{"targets", targets}};
}

}  // namespace pycudadbg::vscode::dap::requests
