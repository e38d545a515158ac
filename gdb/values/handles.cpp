#include "gdb/values/handles.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/python/arrays.hpp"
#include "core/python/object_text.hpp"
#include "core/util/text.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

using NamedTexts = std::map<std::string_view, std::string_view>;

// Those of its base classes too.
NamedTexts fields_of(std::string_view group) {
    NamedTexts fields;
    if (!group.starts_with('{') || !group.ends_with('}')) return fields;
    for (const auto member : members_of(group)) {
        const auto [name, value] = split_member(member);
        if (name.starts_with('<')) {
            fields.merge(fields_of(value));
        } else if (!value.empty() && value != "<No data fields>") {
            fields.emplace(name, value);
        }
    }
    return fields;
}

std::optional<std::string_view> only_field(std::string_view group, std::string_view name) {
    const NamedTexts fields = fields_of(group);
    return fields.size() == 1 && fields.contains(name) ? std::optional(fields.at(name)) : std::nullopt;
}

// A char is shown with its letter after it.
std::int64_t leading_number(std::string_view text) {
    return core::parse_number<std::int64_t>(core::split_word(text).first).value_or(-1);
}

std::optional<core::Address> tensor_in(std::string_view group) {
    const auto pointer = only_field(only_field(group, "impl_").value_or(""), "target_");
    return pointer ? std::optional(leading_address(*pointer)) : std::nullopt;
}

core::ElementType dlpack_element(std::int64_t code, std::int64_t bits, std::int64_t lanes) {
    // By DLDataTypeCode. The first six take their width.
    static constexpr auto kinds = std::to_array<std::string_view>(
        {"int", "uint", "float", "handle", "bfloat", "complex", "bool", "float8_e3m4", "float8_e4m3",
         "float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"});
    if (code >= std::ssize(kinds)) return {"unknown"};
    std::string name(kinds.at(static_cast<std::size_t>(code)));
    if (code < 6) name += std::to_string(bits);
    return core::element_type_named(lanes == 1 ? name : fmt::format("{}x{}", name, lanes));
}

// By DLDeviceType. 3 is pinned memory, and 13 is managed.
std::string dlpack_device(std::int64_t type, std::int64_t index) {
    if (type == 1 || type == 3) return "cpu";
    return type == 2 || type == 13 ? fmt::format("cuda:{}", index) : fmt::format("<type {}>", type);
}

// A DLPack tensor, which nanobind keeps.
std::optional<core::Array> ndarray_in(std::string_view group, const core::Memory& memory) {
    NamedTexts tensor = fields_of(fields_of(group)["m_dltensor"]);
    NamedTexts type = fields_of(tensor["dtype"]);
    NamedTexts device = fields_of(tensor["device"]);
    const auto dimensions = static_cast<std::size_t>(leading_number(tensor["ndim"]));
    const std::int64_t code = leading_number(type["code"]);
    if (dimensions > core::Array::most_dimensions || code < 0) return std::nullopt;

    core::Array array{
        .element = dlpack_element(code, leading_number(type["bits"]), leading_number(type["lanes"])),
        .shape = core::load_all<std::int64_t>(memory, leading_address(tensor["shape"]), dimensions),
        .strides = core::load_all<std::int64_t>(memory, leading_address(tensor["strides"]), dimensions),
        .data = leading_address(tensor["data"]) + static_cast<std::uint64_t>(leading_number(tensor["byte_offset"])),
        .device = dlpack_device(leading_number(device["device_type"]), leading_number(device["device_id"]))};
    if (array.shape.size() != dimensions || !array.is_plausible()) return std::nullopt;
    for (std::int64_t& stride : array.strides) stride *= static_cast<std::int64_t>(array.element.size);
    return array;
}

std::optional<std::string> describe_handle(std::string_view group, const Readers& readers) {
    if (const auto object = python_object_in(group); object && readers.python != nullptr)
        return core::describe_object(*readers.python, readers.memories, *object);
    if (const auto tensor = tensor_in(group)) return core::describe_tensor(readers.python, readers.memories, *tensor);
    const auto array = ndarray_in(group, readers.memories.host);
    return array ? std::optional(core::describe(*array, readers.memories)) : std::nullopt;
}

template <class Rewrite>
std::string rewrite_groups(std::string_view text, Rewrite rewrite) {
    std::string result;
    for (std::size_t open = 0; (open = find_unquoted(text, "{")) != std::string_view::npos;) {
        const std::size_t close = closing_brace(text, open);
        const auto replacement =
            close == std::string_view::npos ? std::nullopt : rewrite(text.substr(open, close - open + 1));
        result.append(text.substr(0, open)) += replacement.value_or("{");
        text.remove_prefix((replacement ? close : open) + 1);
    }
    return result.append(text);
}

}  // namespace

std::string with_readable_handles(std::string_view text, const Readers& readers) {
    static constexpr auto marks = std::to_array<std::string_view>({"m_ptr = ", "impl_ = ", "m_dltensor = "});
    return rewrite_groups(text, [&](std::string_view group) {
        return core::contains_any(group, marks) ? describe_handle(group, readers) : std::nullopt;
    });
}

std::optional<core::Address> python_object_in(std::string_view text) {
    const auto pointer = only_field(text, "m_ptr");
    const bool is_binding_layers = core::contains(text, "<pybind11::") || core::contains(text, "<nanobind::");
    return pointer && is_binding_layers ? std::optional(leading_address(*pointer)) : std::nullopt;
}

std::optional<core::Array> array_in(std::string_view text, const Readers& readers) {
    if (const auto object = python_object_in(text); object && readers.python != nullptr)
        return readers.python->array(*object);
    if (const auto tensor = tensor_in(text))
        return core::tensor_elements(readers.python, readers.memories.host, *tensor);
    return ndarray_in(text, readers.memories.host);
}

}  // namespace pycudadbg::gdb
