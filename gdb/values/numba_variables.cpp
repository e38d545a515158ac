#include "gdb/values/numba_variables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/bytes.hpp"
#include "core/util/text.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::string_view record_prefix = "pycudadbg_value_";
constexpr std::string_view copy_prefix = "pycudadbg_copy_";

std::vector<std::int64_t> integers_in(MiClient& debugger, const std::string& array, std::size_t count) {
    std::vector<std::int64_t> numbers(count);
    for (std::size_t index = 0; index < count; ++index)
        numbers[index] = debugger.evaluate_as<std::int64_t>(fmt::format("(long){}[{}]", array, index)).value_or(-1);
    return numbers;
}

// Its type is called "array(float32, 2d, C) (...)".
std::optional<KernelValue> read_numba_variable(MiClient& debugger, const std::string& name) {
    const std::string type = debugger.try_console("whatis " + name).output;
    if (core::contains(type, "dbg_poly_union") || core::contains(type, "variant_"))
        return KernelText{"<unavailable: it has several types, and Numba does not say which it has now>"};
    const std::size_t start = type.find("array(");
    if (start == std::string::npos || core::contains(type, "Tuple(")) return std::nullopt;
    const auto words = core::split(std::string_view(type).substr(start + std::string_view("array(").size()), ',');
    const std::string_view rank = words.size() > 1 ? core::trim(words[1]) : "";
    const auto dimensions = core::parse_number<std::size_t>(rank.substr(0, rank.size() - 1));
    if (!dimensions || *dimensions > core::Array::most_dimensions) return std::nullopt;
    core::Array array{
        .element = core::element_type_named(words[0]),
        .shape = integers_in(debugger, name + ".shape", *dimensions),
        .strides = integers_in(debugger, name + ".strides", *dimensions),
        .data = {debugger.evaluate_as<std::uint64_t>(fmt::format("(unsigned long){}.data", name)).value_or(0)},
        .device = "cuda"};
    // Numba fills one with zeros before its first use and after its last.
    if (!array.is_plausible() ||
        debugger.evaluate_as<std::int64_t>(fmt::format("(long){}.itemsize", name)).value_or(0) == 0)
        return KernelText{"<unavailable: it is not in use here>"};
    return array;
}

// Nothing for one that is no number.
std::optional<KernelValue> number_in_record(std::span<const std::int64_t> record) {
    const auto kind = static_cast<char>(record[0] >> 8);
    if (!core::contains("biuf", {&kind, 1})) return std::nullopt;
    const std::string type = kind == 'b' ? "bool"
                                         : fmt::format("{}{}",
                                                       kind == 'f'   ? "float"
                                                       : kind == 'i' ? "int"
                                                                     : "uint",
                                                       record[0] & 0xff);
    return value_of_type(type, std::string(core::bytes_of(record[1])));
}

}  // namespace

bool has_numba_records(const std::vector<KernelVariable>& listed) {
    return std::ranges::any_of(listed, [](const KernelVariable& each) { return each.name.starts_with(record_prefix); });
}

std::vector<KernelVariable> numba_variables(MiClient& debugger, const std::vector<KernelVariable>& listed) {
    const bool has_records = has_numba_records(listed);
    std::vector<KernelVariable> variables;
    for (const KernelVariable& each : listed) {
        if (each.name.starts_with(record_prefix) != has_records || core::contains(each.name, "$")) continue;
        const std::string name = each.name.substr(has_records ? record_prefix.size() : 0);
        if (std::ranges::count(variables, name, &KernelVariable::name) > 0) continue;
        const auto record = has_records ? integers_in(debugger, each.name, 2) : std::vector<std::int64_t>{-1, 0};
        if (record[0] == 0) continue;
        const auto own = std::ranges::find(listed, name, &KernelVariable::name);
        const std::string place = has_records ? fmt::format("{}{}_{}", copy_prefix, record[1], name) : name;
        const auto is_a_version = [&](const KernelVariable& other) { return other.name.starts_with(name + '$'); };
        std::optional<KernelValue> value = number_in_record(record);
        if (!value && std::ranges::count(listed, place, &KernelVariable::name) == 0)
            value = KernelText{"<unavailable: Numba does not describe its type>"};
        if (!has_records && std::ranges::any_of(listed, is_a_version))
            value = KernelText{"<unavailable: Numba does not say which of its versions is the present one>"};
        const auto read = [&debugger, place, value] { return value ? value : read_numba_variable(debugger, place); };
        variables.push_back({name, own != listed.end() && own->is_argument, read, value ? "" : place});
    }
    return variables;
}

}  // namespace pycudadbg::gdb
