#include "core/python/members.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/python/objects.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using ObjectKind = ObjectReader::Kind;

// What a torch.nn.Module's `__getattr__` finds.
std::vector<NamedObject> parts_of_module(const ObjectReader& reader, Address object) {
    std::vector<NamedObject> parts;
    if (!reader.is_instance(object, "Module")) return parts;
    for (const char* name : {"_parameters", "_buffers", "_modules"}) {
        if (const Address dict = reader.attribute(object, name); reader.kind_of(dict) == ObjectKind::dict)
            std::ranges::move(reader.named_entries(dict), std::back_inserter(parts));
    }
    return parts;
}

// The dict that holds the layers, if it is just one of PyTorch's containers of them.
Address layers_in(const ObjectReader& reader, Address object) {
    static constexpr auto containers = std::to_array<std::string_view>({"ModuleDict", "ModuleList", "Sequential"});
    const bool is_one = std::ranges::count(containers, reader.type_of(object).value_or(ObjectReader::Type{}).name) > 0;
    const Address layers = is_one ? reader.attribute(object, "_modules") : Address{};
    return reader.kind_of(layers) == ObjectKind::dict ? layers : Address{};
}

std::uint64_t position_of(std::int64_t index, std::uint64_t length) {
    return static_cast<std::uint64_t>(index) + (index < 0 ? length : 0);
}

}  // namespace

std::optional<Address> attribute_of(const ObjectReader& reader, Address object, std::string_view name) {
    if (reader.kind_of(reader.class_attribute(object, "__getattribute__")) == ObjectKind::function) return std::nullopt;
    const Address stored = reader.attribute(object, name);
    const Address in_class = reader.class_attribute(object, name);
    if (!stored) return in_class ? std::nullopt : std::optional(object_named(parts_of_module(reader, object), name));
    // A data descriptor of the class comes before what the instance holds. That of a slot gives just that.
    const bool is_intercepted =
        in_class && (reader.is_instance(in_class, "property") || reader.class_attribute(in_class, "__set__"));
    return is_intercepted ? std::nullopt : std::optional(stored);
}

std::optional<Address> item_of(const ObjectReader& reader, Address container, const Key& key) {
    constexpr auto all = std::numeric_limits<std::uint64_t>::max();
    const auto* index = std::get_if<std::int64_t>(&key);
    if (const Address layers = layers_in(reader, container)) {
        if ((index == nullptr) != reader.is_instance(container, "ModuleDict")) return std::nullopt;
        if (index == nullptr) return item_of(reader, layers, key);
        const auto entries = reader.entries(layers, all);
        const std::uint64_t position = position_of(*index, entries.size());
        return position < entries.size() ? entries[position].value : Address{};
    }
    if (reader.class_attribute(container, "__getitem__")) return std::nullopt;
    const ObjectKind kind = reader.kind_of(container);
    if (kind == ObjectKind::dict) {
        for (const auto& entry : reader.entries(container, all)) {
            if (as_key(reader, entry.key) == key) return entry.value;
        }
        return Address{};
    }
    if (index == nullptr || (kind != ObjectKind::list && kind != ObjectKind::tuple)) return std::nullopt;
    const auto items = reader.items(container, kind, position_of(*index, reader.length(container, kind)), 1);
    return items.empty() ? Address{} : items.front();
}

std::optional<std::int64_t> length_of(const ObjectReader& reader, Address container) {
    if (const Address layers = layers_in(reader, container)) return length_of(reader, layers);
    if (reader.class_attribute(container, "__len__")) return std::nullopt;
    switch (const ObjectKind kind = reader.kind_of(container)) {
        case ObjectKind::text: return load<std::int64_t>(reader.memory(), container + reader.layout().string_length);
        case ObjectKind::bytes:
        case ObjectKind::bytearray:
        case ObjectKind::list:
        case ObjectKind::tuple:
        case ObjectKind::dict:
        case ObjectKind::set:
        case ObjectKind::frozenset: return static_cast<std::int64_t>(reader.length(container, kind));
        default: return std::nullopt;
    }
}

std::vector<std::string> attribute_names(const ObjectReader& reader, Address object) {
    std::vector<std::string> names;
    for (const auto& members : {reader.attributes(object), parts_of_module(reader, object)})
        std::ranges::transform(members, std::back_inserter(names), &NamedObject::name);
    return names;
}

std::optional<Key> as_key(const ObjectReader& reader, Address object) {
    const ObjectKind kind = reader.kind_of(object);
    if (kind == ObjectKind::text) return read_python_string(reader.memory(), reader.layout(), object);
    if (kind != ObjectKind::integer) return std::nullopt;
    return parse_number<std::int64_t>(read_python_integer(reader.memory(), reader.layout(), object).value_or(""));
}

}  // namespace pycudadbg::core
