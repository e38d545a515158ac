#include "gdb/values/python_kernel_values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/array/subscript.hpp"
#include "core/util/bytes.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::string_view stand_in_prefix = "$pycudadbg_";
constexpr std::size_t elements_in_a_list = 8;
constexpr std::size_t elements_by_themselves = 200;

KernelVariables variables_in(MiClient& debugger, Selection& selection, Stacks& stacks, const core::Memory& local) {
    selection.activate();
    return kernel_variables(debugger, selection.view(), stacks, local);
}

KernelValue int64_of(std::int64_t number) { return value_of_type("int64", std::string(core::bytes_of(number))); }

core::Array array_at(const KernelPointer& pointer, std::int64_t first, std::vector<std::int64_t> shape) {
    core::Array array{.element = pointer.target,
                      .shape = std::move(shape),
                      .strides = {},
                      .data = pointer.address + static_cast<std::uint64_t>(first) * pointer.target.size,
                      .device = "cuda"};
    array.make_contiguous();
    if (!array.is_plausible()) throw bad_expression("that is not a count of elements");
    return array;
}

}  // namespace

PythonKernelValues::PythonKernelValues(MiClient& debugger, Selection& selection, Stacks& stacks, NativeValues& native,
                                       const Readers& readers, const core::Path& scratch_file)
    : debugger_(debugger),
      native_(native),
      readers_(readers),
      local_(debugger, scratch_file, "local"),
      variables_(variables_in(debugger, selection, stacks, local_)) {}

Value PythonKernelValues::evaluate(std::string_view expression, std::string_view format) {
    return show(expression, in_c(expression), format, elements_by_themselves);
}

std::vector<Value> PythonKernelValues::variables(bool with_locals) {
    auto& all = variables_.all;
    std::ranges::sort(std::ranges::stable_partition(all, &KernelVariable::is_argument), {}, &KernelVariable::name);
    std::vector<Value> values;
    for (const KernelVariable& each : all) {
        if (with_locals || each.is_argument)
            values.push_back(show(each.name, variable(each.name), "", elements_in_a_list));
    }
    if (with_locals && variables_.is_optimized)
        values.push_back(
            {"(the rest)", "<unavailable: the kernel is optimised; --build or a breakpoint in it gives them>"});
    return values;
}

std::optional<PlacedSpan> PythonKernelValues::find_array(std::string_view expression) {
    const std::string c = in_c(expression);
    if (!kept_.contains(c)) return native_.find_array(c, readers_);
    if (const auto* array = std::get_if<core::Array>(&kept_.at(c))) return PlacedSpan{*array, "generic"};
    const auto* block = std::get_if<TritonBlock>(&kept_.at(c));
    if (block == nullptr) return std::nullopt;
    core::Array held = array_at({core::element_type_named(block->type), block->place}, 0, {block->slots});
    held.whole = {"this thread's part of " + block->heading(), ""};
    return PlacedSpan{std::move(held), "local"};
}

std::string PythonKernelValues::in_c(std::string_view expression) {
    if (auto c = core::python_expression_in_c(expression, variables_.rounding, *this)) return std::move(*c);
    // What the debugger could write to is only a record of the value, which the kernel does not read.
    if (!core::tokens_that_may_be_assigned(expression).empty())
        throw not_possible("a variable of a kernel that is written in Python cannot be changed");
    std::string c;
    for (const std::string_view token : core::tokens_of(expression))
        c += std::ranges::count(variables_.all, token, &KernelVariable::name) > 0 && !c.ends_with('.')
                 ? variable(token)
                 : std::string(token);
    return c;
}

Value PythonKernelValues::show(std::string_view expression, const std::string& c, std::string_view format,
                               std::size_t most_shown) {
    if (kept_.contains(c) && (format.empty() || c.starts_with(stand_in_prefix)))
        return shown(std::string(expression), kept_.at(c), readers_.memories, most_shown);
    if (const std::size_t start = c.find(stand_in_prefix); start != std::string::npos) {
        throw bad_expression(
            fmt::format("`{}` does a sum with a whole block or array, or with what is not known", expression),
            "take one element, as in x[3]; `stats` sums up all of them");
    }
    Value value = native_.evaluate(c, format, readers_);
    value.expression = expression;
    if (value.text == "true" || value.text == "false")
        value.text.front() = static_cast<char>(std::toupper(value.text.front()));
    return value;
}

std::string PythonKernelValues::keep(KernelValue value, std::string own_name) {
    if (const auto* number = std::get_if<KernelNumber>(&value)) own_name = literal_for(*number);
    if (own_name.empty()) own_name = fmt::format("{}{}", stand_in_prefix, kept_.size());
    kept_.insert_or_assign(own_name, std::move(value));
    return own_name;
}

std::string PythonKernelValues::variable(std::string_view name) {
    const auto found = std::ranges::find(variables_.all, name, &KernelVariable::name);
    if (found != variables_.all.end()) {
        auto value = found->read();
        const bool is_pointer = value && std::holds_alternative<KernelPointer>(*value);
        return value ? keep(std::move(*value), is_pointer ? found->debuggers_name : "") : found->debuggers_name;
    }
    static constexpr auto built_in =
        std::to_array<std::string_view>({"threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"});
    if (std::ranges::count(built_in, name) > 0) return std::string(name);
    if (variables_.is_optimized)
        throw unreadable_value(fmt::format("`{}` is not known, as this kernel is optimised", name),
                               "--build, or a breakpoint in it, gives its variables");
    throw unreadable_value(fmt::format("`{}` has no value here", name),
                           "`info locals` lists the variables that have one");
}

std::string PythonKernelValues::attribute(const std::string& owner, std::string_view name) {
    if (!kept_.contains(owner)) return KernelNames::attribute(owner, name);
    const auto* array = std::get_if<core::Array>(&kept_.at(owner));
    const auto* block = std::get_if<TritonBlock>(&kept_.at(owner));
    if (array != nullptr || block != nullptr) {
        const auto& shape = array != nullptr ? array->shape : block->shape;
        if (name == "shape") return keep(KernelTuple{shape});
        if (name == "ndim") return keep(int64_of(std::ssize(shape)));
        if (name == "dtype") return keep(KernelText{array != nullptr ? array->element.name : block->type});
    }
    if (array != nullptr && name == "size") return keep(int64_of(array->count()));
    if (array != nullptr && name == "strides") return keep(KernelTuple{array->strides});
    throw bad_expression(fmt::format("`.{}` cannot be read from that", name),
                         "a block or an array has .shape, .ndim and .dtype");
}

std::string PythonKernelValues::subscript(const std::string& owner, const std::vector<Index>& indices) {
    if (!kept_.contains(owner)) return KernelNames::subscript(owner, indices);
    const KernelValue& whole = kept_.at(owner);
    if (const auto* array = std::get_if<core::Array>(&whole)) return keep(part_of(*array, indices));
    if (const auto* text = std::get_if<KernelText>(&whole))
        throw bad_expression(fmt::format("{} cannot be indexed", text->text));
    const auto* pointer = std::get_if<KernelPointer>(&whole);
    if (const auto& [start, stop] = indices.front();
        pointer != nullptr && indices.size() == 1 && stop && !stop->empty()) {
        const std::int64_t first = start.empty() ? 0 : integer(start);
        return keep(array_at(*pointer, first, {integer(*stop) - first}));
    }
    std::vector<std::int64_t> numbers;
    for (const auto& [start, stop] : indices) {
        if (stop) throw bad_expression("only an array can be sliced, or a pointer as far as a given end");
        numbers.push_back(integer(start));
    }
    if (const auto* block = std::get_if<TritonBlock>(&whole)) return keep(element_of(*block, numbers));
    if (pointer != nullptr && numbers.size() == 1)
        return keep(only_number_in(array_at(*pointer, numbers.front(), {}), readers_.memories));
    const auto* tuple = std::get_if<KernelTuple>(&whole);
    const std::int64_t length = tuple != nullptr ? std::ssize(tuple->items) : 0;
    if (numbers.size() != 1 || numbers.front() < -length || numbers.front() >= length)
        throw bad_expression("there is no such element");
    return keep(int64_of(tuple->items.at(static_cast<std::size_t>((numbers.front() + length) % length))));
}

KernelValue PythonKernelValues::part_of(core::Array array, const std::vector<Index>& indices) {
    const auto bound = [this](const std::string& c) { return c.empty() ? std::nullopt : std::optional(integer(c)); };
    for (std::size_t axis = 0; const auto& [start, stop] : indices)
        array = stop ? core::sliced(std::move(array), axis++, bound(start), bound(*stop))
                     : core::at_index(std::move(array), axis, integer(start));
    return array.shape.empty() ? KernelValue(only_number_in(array, readers_.memories)) : array;
}

std::string PythonKernelValues::counted(const std::string& pointer, const std::string& count) {
    const auto* start = kept_.contains(pointer) ? std::get_if<KernelPointer>(&kept_.at(pointer)) : nullptr;
    if (start != nullptr) return keep(array_at(*start, 0, {integer(count)}));
    if (kept_.contains(pointer)) throw bad_expression("`@` takes a pointer before it", "write POINTER[START:END]");
    return KernelNames::counted(pointer, count);
}

std::int64_t PythonKernelValues::integer(const std::string& c) {
    // The debugger refuses % for a number that is not whole.
    const auto number = core::contains(c, stand_in_prefix)
                            ? std::nullopt
                            : debugger_.evaluate_as<std::int64_t>(fmt::format("(long)({0} + {0} % 1)", c));
    if (!number) throw bad_expression("an index or a count must be one whole number");
    return *number;
}

}  // namespace pycudadbg::gdb
