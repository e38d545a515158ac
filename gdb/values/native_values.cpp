#include "gdb/values/native_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/python/object_text.hpp"
#include "core/util/expression.hpp"
#include "core/util/hex.hpp"
#include "core/util/text.hpp"
#include "gdb/values/containers.hpp"
#include "gdb/values/cython_names.hpp"
#include "gdb/values/small_floats.hpp"
#include "gdb/values/tensor_calls.hpp"
#include "gdb/values/value_parts.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::int64_t most_elements_printed = 200;  // As gdb shows.

constexpr auto range_for_helpers = std::to_array<std::string_view>({"__for_", "__range", "__begin", "__end"});

// gdb would load these along with libstdc++, but only with the system's own copy.
std::optional<core::Path> find_pretty_printers(const core::Path& debugger) {
    for (const core::Path& share : {core::Path("/usr/share"), debugger.parent_path().parent_path() / "share"}) {
        for (const core::Path& entry : core::list_folder(share)) {
            if (entry.filename().native().starts_with("gcc") && core::is_folder(entry / "python/libstdcxx")) {
                return entry / "python";
            }
        }
    }
    return std::nullopt;
}

// "struct _object *", or a pointer to one of the structs that start with that.
bool is_python_pointer(std::string_view type) {
    const auto stars = std::ranges::count(type, '*');
    return stars == 1 && (core::contains(type, " _object ") || core::contains(type, " _typeobject ") ||
                          (core::contains(type, " Py") && core::contains(type, "Object ")));
}

constexpr std::string_view register_is_lost = "the thread is in a call that may have reused its register";

// cuda-gdb cannot restore registers past a function that it knows nothing of, and shows what that has left in them.
bool may_be_overwritten(MiClient& debugger, const Selection& focus, std::string_view variable) {
    const auto is_unknown_callee = [&](const core::Frame& frame) {
        return frame.language == core::Language::cuda && frame.function == "??" &&
               frame.debugger_level < focus.frame().debugger_level;
    };
    return focus.frame().language == core::Language::cuda &&
           std::ranges::any_of(focus.view().stack.frames, is_unknown_callee) &&
           core::contains(debugger.try_console(fmt::format("output &{}", variable)).error.value_or(""), "in register");
}

}  // namespace

const core::Memory& readable_memory(const core::Array& array, const Readers& readers) {
    if (const core::Memory* memory = readers.memories.holding(array)) return *memory;
    throw unreadable_value(fmt::format("the memory of device {} cannot be read", array.device),
                           array.device.starts_with("cuda") ? "use `--debugger cuda-gdb`" : "");
}

Value NativeValues::evaluate(std::string_view expression, std::string_view format, const Readers& readers) {
    if (const auto found = format.empty() ? find_ourselves(expression, readers) : std::nullopt)
        return python_value(std::string(expression), *found, readers);
    const std::string cpp = in_cpp(expression, readers);
    const std::string text = resolved(cpp);
    Value value;
    with_fence([&] { value = evaluate_resolved(text, format, readers); });
    value.expression = expression;
    if (value.path == text) value.path = cpp;
    return value;
}

// A value that the debugger could not make.
std::optional<core::Found> NativeValues::find_ourselves(std::string_view expression, const Readers& readers) {
    prepare();
    if (is_in_cython()) return cython_object(debugger_, expression, readers);
    return selection_.frame().language == core::Language::native ? part_of_tensor(debugger_, expression, readers)
                                                                 : std::nullopt;
}

std::string NativeValues::in_cpp(std::string_view expression, const Readers& readers) {
    prepare();
    if (selection_.frame().language != core::Language::native) return with_number_tests_spelled_out(expression);
    return with_number_tests_spelled_out(is_in_cython() ? cython_expression_in_c(debugger_, expression, readers)
                                                        : with_tensors_read(debugger_, expression, readers));
}

Value NativeValues::evaluate_resolved(const std::string& text, std::string_view format, const Readers& readers) {
    if (const auto span = counted_span(debugger_, text)) {
        const std::string shown = print_span(*span, format, readers);
        return {"", shown, {}, "", shown};
    }
    const auto printed = print(text, format);
    if (!printed) return {"", "void"};
    Value value = format.empty() ? readable(printed->name, printed->text, readers)
                                 : Value{"", std::string(bare_value(printed->text))};
    if (core::is_repeatable(text)) value.path = text;
    return value;
}

std::optional<PlacedSpan> NativeValues::find_array(std::string_view expression, const Readers& readers) {
    if (const auto ours = find_ourselves(expression, readers); ours && std::holds_alternative<core::Array>(*ours))
        return PlacedSpan{std::get<core::Array>(*ours), ""};
    const std::string text = resolved(in_cpp(expression, readers));
    std::optional<PlacedSpan> found;
    with_fence([&] { found = find_resolved_array(text, readers); });
    return found;
}

std::optional<PlacedSpan> NativeValues::find_resolved_array(const std::string& text, const Readers& readers) {
    auto span = counted_span(debugger_, text);
    if (!span) span = container_span(debugger_, text);
    if (span) return place(*span);

    const auto printed = print(text, "");
    if (!printed) return std::nullopt;
    const core::Address object = readable(printed->name, printed->text, readers).python_object;
    auto array = object ? readers.python->array(object) : array_in(bare_value(printed->text), readers);
    return array ? std::optional(PlacedSpan{std::move(*array), ""}) : std::nullopt;
}

std::optional<Span> NativeValues::span_of(std::string_view expression) {
    return container_span(debugger_, resolved(expression));
}

std::optional<std::vector<std::string>> NativeValues::fields_of(std::string_view expression) {
    return field_names(debugger_, resolved(expression));
}

std::string NativeValues::resolved(std::string_view expression) {
    symbols_.load_runtime_libraries();
    prepare();
    // The user's libraries that are not on the stack are read only if the expression may need them.
    if (!is_known_name(debugger_, expression)) {
        symbols_.load_users_libraries();
        selection_.activate();
        symbols_.load_exporters_of(expression);
        selection_.activate();  // New symbols make the debugger forget which frame is selected.
    }
    for (const std::string_view token : core::tokens_of(expression)) {
        if (core::is_name(token) && may_be_overwritten(debugger_, selection_, token))
            throw unreadable_value(fmt::format("{} is not known: {}", token, register_is_lost));
    }
    const bool on_host = selection_.frame().language == core::Language::native;
    return on_host ? thread_locals_.resolve(expression) : std::string(expression);
}

// `print` evaluates it once, and names the result for later use: "$3 = 1024".
std::optional<NativeValues::Printed> NativeValues::print(std::string_view expression, std::string_view format) {
    const std::string output =
        fence_.console_for_user(fmt::format("print -- {} {}", format, expression), expression).output;
    const auto start = output.starts_with('$') ? 0 : output.find("\n$");
    const auto equals = output.find(" = ", start);
    if (equals == std::string::npos) return std::nullopt;
    return Printed{std::string(core::trim(std::string_view(output).substr(start, equals - start))),
                   std::string(core::trim(std::string_view(output).substr(equals + 3)))};
}

std::string NativeValues::print_span(const Span& span, std::string_view format, const Readers& readers) {
    const std::int64_t count = span.shape.front();
    const std::int64_t shown = std::min(count, most_elements_printed);
    const auto placed = selection_.frame().language == core::Language::native ? place(span) : std::nullopt;
    const bool is_on_gpu = placed && !placed->gpu_space.empty();

    std::string text;
    if (is_on_gpu && placed->array.element.is_known() && format.empty()) {
        const auto elements = core::element_texts(placed->array, readable_memory(placed->array, readers), 0, shown);
        if (!elements)
            throw unreadable_value(fmt::format("the GPU's memory at {:#x} cannot be read", placed->array.data.value));
        text = '{' + core::join(*elements, ", ") + '}';
    } else {
        if (is_on_gpu && readers.memories.gpu == nullptr) readable_memory(placed->array, readers);
        const std::string first =
            is_on_gpu ? fmt::format("*(@global {}*){:#x}", type_of(debugger_, span.first), placed->array.data.value)
                      : span.first;
        const auto printed = print(fmt::format("{}@{}", first, shown), format).value_or(Printed{});
        text = format.empty() ? readable(printed.name, printed.text, readers).text : printed.text;
    }
    if (shown < count) text.insert(text.size() - (text.ends_with('}') ? 1 : 0), "...");
    return text;
}

std::optional<PlacedSpan> NativeValues::place(const Span& span) {
    return gdb::place(debugger_, selection_.target().live_pid(), span,
                      selection_.frame().language == core::Language::cuda);
}

std::vector<Value> NativeValues::variables(bool with_locals, const Readers& readers) {
    prepare();
    if (selection_.frame().line == 0) {
        throw unreadable_value(
            fmt::format("{} has no debug info, so its variables are not known", selection_.frame().function),
            "`up` goes to your own code; if this is yours, build it with -g");
    }
    std::vector<Value> values;
    with_fence([&] { values = list_variables(with_locals, readers); });
    return is_in_cython() ? as_in_cython(values, readers) : values;
}

std::vector<Value> NativeValues::as_in_cython(const std::vector<Value>& variables, const Readers& readers) {
    std::vector<Value> all = variables;
    const std::string closure = fmt::format("(*{})", cython_closure);
    if (std::ranges::count(variables, cython_closure, &Value::expression) > 0) {
        for (const std::string& field : field_names(debugger_, closure).value_or(std::vector<std::string>{})) {
            const std::string path = fmt::format("{}.{}", closure, field);
            if (const auto shown = name_in_cython(field) ? debugger_.evaluate(path) : std::nullopt)
                all.emplace_back(readable(path, *shown, readers)).expression = field;
        }
    }
    std::vector<Value> values;
    for (Value& value : all) {
        const auto name = name_in_cython(value.expression);
        const bool is_unbound = value.debuggers_text == "0x0" && value.text != value.debuggers_text;
        if (!name || is_unbound) continue;
        value.expression = *name;
        values.push_back(std::move(value));
    }
    return values;
}

std::vector<Value> NativeValues::list_variables(bool with_locals, const Readers& readers) {
    const Reply reply =
        fence_.with_gpu_values([this] { return debugger_.execute("-stack-list-variables --all-values"); });
    auto variables = reply.results["variables"].items;
    const auto locals =
        std::ranges::stable_partition(variables, [](const MiValue& item) { return !item["arg"].empty(); });
    if (!with_locals) variables.erase(locals.begin(), locals.end());

    const auto not_reached =
        with_locals && !is_in_cython() ? declarations_.not_reached_in(selection_.frame()) : std::set<std::string>{};
    std::vector<Value> values;
    for (const MiValue& variable : variables) {
        const std::string& name = variable["name"].text;
        if (core::starts_with_any(name, range_for_helpers) || not_reached.contains(name)) continue;
        // An expression can name only the innermost of several variables with one name.
        const bool is_hidden = std::ranges::count(values, name, &Value::expression) > 0;
        const std::string& shown = variable["value"].text;
        if (may_be_overwritten(debugger_, selection_, name)) {
            values.push_back({name, fmt::format("<{}>", register_is_lost)});
        } else if (is_hidden) {
            values.push_back({name, with_readable_handles(bare_value(shown), readers)});
        } else if (selection_.frame().language == core::Language::native && thread_locals_.is_one(name)) {
            values.push_back(thread_local_variable(name, readers));
        } else {
            values.push_back(readable(name, shown, readers));
        }
    }
    return values;
}

void NativeValues::load_pretty_printers() {
    if (has_pretty_printers_) return;
    const auto folder = find_pretty_printers(debugger_.program().path);
    const std::string script = fmt::format(
        "python import os, sys; sys.path.append(os.fsdecode(bytes.fromhex('{}'))); "
        "from libstdcxx.v6.printers import register_libstdcxx_printers; register_libstdcxx_printers(None); "
        // These stand in for methods such as operator[], which have no code unless the program uses them.
        "from libstdcxx.v6.xmethods import register_libstdcxx_xmethods; register_libstdcxx_xmethods(None)",
        core::in_hex(folder.value_or("").native()));
    has_pretty_printers_ = folder && !debugger_.try_console(script).error;
    if (*has_pretty_printers_) debugger_.execute("-enable-pretty-printing");  // For variable objects too.
}

void NativeValues::with_fence(const std::function<void()>& work) {
    if (selection_.frame().language == core::Language::cuda) return work();
    fence_.while_up(work);
}

void NativeValues::prepare() {
    load_pretty_printers();
    selection_.activate();
}

Value NativeValues::thread_local_variable(const std::string& name, const Readers& readers) {
    try {
        return evaluate(name, "", readers);
    } catch (const core::RequestError& problem) {
        return {name, fmt::format("<{}>", problem.what())};
    }
}

Value NativeValues::readable(const std::string& expression, std::string_view shown, const Readers& readers) {
    std::string text(bare_value(shown));
    // A pretty-printer gives this for a class that is only declared there.
    if (text.empty()) return {expression, "<its type is not in the debug info; clang needs -fstandalone-debug>"};
    if (readers.python != nullptr) {
        const bool is_pointer = text.starts_with("0x") && is_python_pointer(type_of(debugger_, expression));
        if (const auto object = is_pointer ? leading_address(text) : python_object_in(text))
            return {expression, core::describe_object(*readers.python, readers.memories, *object), *object, expression,
                    text};
    }
    text = with_small_floats(debugger_, expression, text);
    if (!has_pretty_printers_.value_or(false)) {
        text = with_readable_containers(expression, text, [this](std::string_view part) {
            const auto raw = debugger_.evaluate(part);
            return raw ? std::optional(with_small_floats(debugger_, std::string(part), *raw)) : std::nullopt;
        });
    }
    return {expression, with_readable_handles(text, readers), {}, expression, std::string(bare_value(shown))};
}

}  // namespace pycudadbg::gdb
