#include "gdb/values/values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/array/whole_array.hpp"
#include "core/process/proc.hpp"
#include "core/python/members.hpp"
#include "core/python/variables.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "gdb/values/cython_names.hpp"
#include "gdb/values/gpu_memory.hpp"
#include "gdb/values/python_kernel_values.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
// The program's memory as it is now.
class Values::Reading {
public:
    // A Numba array may be in any of the GPU's memories.
    explicit Reading(Values& values) : Reading(values, values.is_in_python_kernel() ? "generic" : "global") {}
    Reading(Values& values, const std::string& gpu_space)
        : host_(values.selection_.target().memory()), gpu_(values.debugger_, values.scratch_file_, gpu_space) {
        if (values.debugger_.program().is_cuda) readers_.memories.gpu = &gpu_;
        if (const auto& runtime = values.stacks_.python()) readers_.python = &python_.emplace(runtime->layout, *host_);
    }

    [[nodiscard]] const Readers& readers() const { return readers_; }
    [[nodiscard]] const core::ObjectReader& python() const { return python_.value(); }

    [[nodiscard]] PythonKernelValues of_kernel(Values& values) const {
        return {values.debugger_, values.selection_, values.stacks_, values.native_, readers_, values.scratch_file_};
    }

    [[nodiscard]] Value value(const std::string& name, core::Address object) const {
        return python_value(name, name, object, readers_);
    }

    [[nodiscard]] std::vector<Value> values(const std::vector<core::NamedObject>& objects) const {
        std::vector<Value> all;
        all.reserve(objects.size());
        for (const auto& [name, object] : objects) all.push_back(value(name, object));
        return all;
    }

private:
    std::shared_ptr<const core::Memory> host_;
    GpuMemory gpu_;
    std::optional<core::ObjectReader> python_;
    Readers readers_{{*host_}};
};

bool Values::is_in_python_kernel() const {
    return !selection_.view().stack.frames.empty() && gdb::is_in_python_kernel(selection_.frame());
}

Value Values::evaluate(std::string_view expression, std::string_view format) {
    if (is_in_python_kernel()) return Reading(*this).of_kernel(*this).evaluate(expression, format);
    if (!is_python()) prepare_to_evaluate(expression);
    if (!is_python()) return native_.evaluate(expression, format, Reading(*this).readers());
    if (!format.empty())
        throw bad_arguments(fmt::format("`{}` is for C++ and kernel frames", format),
                            "use Python's own, such as hex()");
    const auto found = find_without_agent(expression);
    return found ? python_value(std::string(expression), *found, Reading(*this).readers())
                 : ask_agent("evaluate", expression).at(0);
}

Value Values::evaluate_in_lines(std::string_view expression) {
    return agent_holds_frame() ? ask_agent("pretty", expression).at(0) : evaluate(expression, "");
}

std::vector<std::string> Values::python_names(std::string_view owner) {
    std::vector<std::string> names;
    const auto add = [&](const auto& members, auto name) {
        std::ranges::transform(members, std::back_inserter(names), name);
    };
    const Reading reading(*this);
    if (agent_holds_frame()) {
        add(ask_agent("names", owner), &Value::expression);
    } else if (owner.empty()) {
        add(core::read_variables(reading.python(), python_frame(), true), &core::NamedObject::name);
        add(core::read_globals(reading.python(), python_frame()), &core::NamedObject::name);
    } else if (const core::Found found = find_in_memory(owner); std::holds_alternative<core::Address>(found)) {
        names = core::attribute_names(reading.python(), std::get<core::Address>(found));
    }
    return names;
}

void Values::jump_in_python(int line) {
    if (!agent_holds_frame() || agents_level() != 0 || !selection_.frame().python_frame)
        throw not_possible("`jump` can move only the Python frame that has stopped", "stop on one of its lines first");
    ask_agent("jump", std::to_string(line));
}

// To find halfway that the GPU is needed would mean doing it twice. And a cast to @global does not pass through us.
void Values::prepare_to_evaluate(std::string_view expression) {
    const bool is_risky = !core::is_repeatable(expression) || core::contains(expression, "(@");
    if (is_risky && core::uses_gpu(selection_.target().live_pid())) debugger_.use_gpu();
}

std::vector<Value> Values::variables(bool with_locals) {
    if (agent_holds_frame()) return ask_agent(with_locals ? "locals" : "arguments", "");
    const Reading reading(*this);
    if (is_in_python_kernel()) return reading.of_kernel(*this).variables(with_locals);
    if (!is_python()) return native_.variables(with_locals, reading.readers());
    const core::Address frame = python_frame();
    return reading.values(core::read_variables(reading.python(), frame, with_locals));
}

std::vector<Value> Values::variables_as_they_lie() {
    if (!selection_.frame().python_frame) return variables(true);
    const Reading reading(*this);
    return reading.values(core::read_variables(reading.python(), selection_.frame().python_frame, true));
}

std::vector<Value> Values::globals() {
    const Reading reading(*this);
    const core::Address frame = selection_.frame().python_frame;
    return frame ? reading.values(core::read_globals(reading.python(), frame)) : std::vector<Value>{};
}

bool Values::has_variable(std::string_view name) {
    const auto is_in = [&](const std::vector<Value>& values) {
        return std::ranges::count(values, name, &Value::expression) > 0;
    };
    return selection_.frame().line > 0 &&
           (is_in(variables_as_they_lie()) || (selection_.frame().python_frame && is_in(globals())));
}

PartCount Values::count_parts(const Value& value) { return gdb::count_parts(value, native_, Reading(*this).readers()); }

std::vector<Value> Values::parts(const Value& value, std::int64_t first, std::int64_t count) {
    return parts_of(value, first, count, native_, Reading(*this).readers());
}

Value Values::assign(const std::string& path, const std::string& expression) {
    evaluate(fmt::format("{} = ({})", path, expression), "");
    return evaluate(path, "");
}

std::string Values::interpolate(std::string_view text) {
    std::string result;
    for (std::size_t open = 0; (open = text.find('{')) != std::string_view::npos;) {
        const std::size_t close = closing_brace(text, open);
        if (close == std::string_view::npos) break;
        result += text.substr(0, open);
        try {
            result += evaluate(core::trim(text.substr(open + 1, close - open - 1)), "").text;
        } catch (const core::RequestError& problem) {
            if (debugger_.is_running()) throw;
            result += fmt::format("<{}>", problem.what());
        }
        text.remove_prefix(close + 1);
    }
    return result.append(text);
}

Value Values::summarize(std::string_view expression) {
    Value value{std::string(expression), ""};
    use_array(expression, [&](const core::Array& array, const core::Memory& memory) {
        value.text = core::summarize(array, memory) + core::note_on_whole(array);
    });
    return value;
}

SavedArray Values::save(std::string_view expression, const core::Path& file) {
    SavedArray saved;
    use_array(expression, [&](const core::Array& array, const core::Memory& memory) {
        saved = {array, core::save_for_numpy(array, memory, file).name};
    });
    return saved;
}

std::string Values::resolved(std::string_view expression) {
    if (!core::is_cython_source(selection_.frame().file)) return native_.resolved(expression);
    return native_.resolved(cython_expression_in_c(debugger_, expression, Reading(*this).readers()));
}

std::string Values::describe_python(core::Address object) { return Reading(*this).value("", object).text; }

std::string Values::describe_native(const std::string& name, std::string_view shown) {
    return native_.readable(name, shown, Reading(*this).readers()).text;
}

std::vector<Value> Values::ask_agent(std::string_view action, std::string_view text) {
    Fields fields;
    try {
        fields = agent_.serve({std::string(action), std::to_string(agents_level()), std::string(text)});
    } catch (const core::RequestError&) {
        if (!debugger_.is_running()) selection_.refresh();
        throw;
    }
    selection_.refresh();

    const Reading reading(*this);
    std::vector<Value> values;
    for (std::size_t at = 0; at + 2 < fields.size(); at += 3) {
        const core::Address object{core::parse_number<std::uint64_t>(fields[at + 2]).value_or(0)};
        values.push_back(fields[at + 1].empty() ? reading.value(fields[at], object)
                                                : Value{fields[at], fields[at + 1], object, fields[at]});
    }
    return values;
}

int Values::agents_level() const {
    const core::Frame& frame = selection_.frame();
    const auto inner = std::span(selection_.view().stack.frames).first(selection_.view().selected);
    return frame.debugger_level.value_or(std::ranges::count_if(inner, [&](const core::Frame& each) {
        return core::is_running_python(each) && each.debugger_thread == frame.debugger_thread;
    }));
}

core::Found Values::find_in_memory(std::string_view expression) {
    const core::Address frame = python_frame();
    const Reading reading(*this);
    const auto find_variable = [&](std::string_view name) {
        return core::variable_named(reading.python(), frame, name);
    };
    return core::evaluate_in_memory(expression, find_variable, reading.python(), reading.readers().memories);
}

std::optional<core::Found> Values::find_without_agent(std::string_view expression) {
    if (agent_holds_frame()) return std::nullopt;
    try {
        return find_in_memory(expression);
    } catch (const core::RequestError&) {
        const core::Frame& frame = selection_.frame();
        if (debugger_.is_lost() || !frame.python_frame || !agent_.can_visit(ThreadNumber{frame.debugger_thread})) throw;
        return std::nullopt;
    }
}

std::optional<core::Array> Values::find_python_array(std::string_view expression) {
    const auto in_memory = find_without_agent(expression);
    const core::Found found = in_memory ? *in_memory : ask_agent("fetch", expression).at(0).python_object;
    if (const auto* part = std::get_if<core::Array>(&found)) return *part;
    const auto* object = std::get_if<core::Address>(&found);
    auto array = object != nullptr ? Reading(*this).python().array(*object) : std::nullopt;
    // PyTorch can copy from any device, whichever the debugger is.
    if (!array || !agent_holds_frame() || !array->why_withheld.empty() || array->device == "cpu" ||
        array->device == "meta")
        return array;
    const core::Address copy =
        ask_agent("copy-to-host", array->whole ? array->whole->attribute : "").at(0).python_object;
    auto on_host = Reading(*this).python().array(copy);
    if (on_host) on_host->whole = array->whole;
    return on_host;
}

core::Address Values::python_frame() const {
    if (const core::Address frame = selection_.frame().python_frame) return frame;
    throw unreadable_value("this frame was recorded at the launch, without its variables",
                           "it has them under `run --env CUDA_LAUNCH_BLOCKING=1`");
}

void Values::use_array(std::string_view expression,
                       const std::function<void(const core::Array&, const core::Memory&)>& use) {
    prepare_to_evaluate(expression);
    std::optional<PlacedSpan> found;
    if (is_python()) {
        if (auto array = find_python_array(expression)) found = {std::move(*array), ""};
    } else if (is_in_python_kernel()) {
        found = Reading(*this).of_kernel(*this).find_array(expression);
    } else {
        found = native_.find_array(expression, Reading(*this).readers());
    }
    if (!found) {
        throw bad_expression(fmt::format("`{}` is not a dense tensor or an array", expression),
                             is_python()
                                 ? "give a numpy.ndarray or a plain torch.Tensor, as from to_dense() or dequantize()"
                                 : "for a pointer, write POINTER@COUNT");
    }
    const core::Array& array = found->array;
    if (!array.why_withheld.empty())
        throw unreadable_value(fmt::format("the elements of `{}` cannot be read: {}", expression, array.why_withheld));
    if (!array.element.is_known())
        throw unreadable_value(fmt::format("elements of type {} cannot be read as numbers", array.element.name));
    const Reading reading(*this, found->gpu_space.empty() ? "global" : found->gpu_space);
    use(array, readable_memory(array, reading.readers()));
}

}  // namespace pycudadbg::gdb
