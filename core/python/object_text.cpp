#include "core/python/object_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/python/arrays.hpp"
#include "core/python/objects.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using ObjectKind = ObjectReader::Kind;

constexpr std::uint64_t most_elements = 200;
constexpr std::uint64_t most_characters = 200;
constexpr std::size_t deepest = 8;
constexpr std::size_t deepest_instance = 2;  // Further in, the objects of a framework drown what was asked for.

// Controls, surrogates, and the characters that pass for a space or for nothing.
bool is_unprintable(char32_t letter) {
    static constexpr auto ranges = std::to_array<std::pair<char32_t, char32_t>>({{0, 0x1f},
                                                                                 {0x7f, 0xa0},
                                                                                 {0xad, 0xad},
                                                                                 {0x2000, 0x200f},
                                                                                 {0x2028, 0x202f},
                                                                                 {0x205f, 0x206f},
                                                                                 {0x3000, 0x3000},
                                                                                 {0xd800, 0xf8ff},
                                                                                 {0xfeff, 0xfeff}});
    return std::ranges::any_of(ranges,
                               [&](const auto& range) { return letter >= range.first && letter <= range.second; });
}

std::u32string as_characters(std::string_view bytes) {
    std::u32string characters;
    for (const char byte : bytes) characters += static_cast<unsigned char>(byte);
    return characters;
}

std::string string_repr(std::u32string_view text, bool is_bytes, bool was_cut) {
    const auto has = [&](char32_t letter) { return text.find(letter) != std::u32string_view::npos; };
    const char quote = has('\'') && !has('"') ? '"' : '\'';
    std::string result = is_bytes ? "b" : "";
    result += quote;
    for (const char32_t letter : text) {
        const std::uint32_t number = letter;
        if (const auto known = std::u32string_view(U"\n\r\t").find(letter); known != std::u32string_view::npos) {
            result += {'\\', "nrt"[known]};
        } else if (is_unprintable(letter) || (is_bytes && number > 0x7f)) {
            result += number <= 0xff ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
        } else {
            if (letter == static_cast<char32_t>(quote) || letter == '\\') result += '\\';
            append_utf8(result, letter);
        }
    }
    return result + quote + (was_cut ? "..." : "");
}

std::string float_repr(double value) {
    const std::string text = value != value ? "nan" : fmt::format("{}", value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

class Describer {
public:
    Describer(const ObjectReader& reader, const Memories& memories) : reader_(reader), memories_(memories) {}

    std::string describe(Address object) {
        if (!object) return "NULL";
        const auto type = reader_.type_of(object);
        if (!type) return fmt::format("<no Python object at {:#x}>", object.value);
        if (enclosing_.size() == deepest || std::ranges::count(enclosing_, object) > 0) return "...";
        enclosing_.push_back(object);
        std::string text = contents(object, *type).value_or(fmt::format("<unreadable {}>", type->name));
        enclosing_.pop_back();
        const bool names_itself = type->kind >= ObjectKind::type;
        if (!type->is_subclass || names_itself) return text;
        return fmt::format("{}({}{})", type->name, has_own_items(object) ? "stored as " : "", text);
    }

private:
    // As a sorted dict, or one with several values for a key.
    [[nodiscard]] bool has_own_items(Address object) const {
        return reader_.class_attribute(object, "__getitem__") || reader_.class_attribute(object, "__iter__");
    }

    std::optional<std::string> contents(Address object, const ObjectReader::Type& type) {
        const Memory& memory = reader_.memory();
        const Address body = reader_.body(object);
        switch (type.kind) {
            case ObjectKind::none: return "None";
            case ObjectKind::boolean: return boolean(object);
            case ObjectKind::integer: return read_python_integer(memory, reader_.layout(), object);
            case ObjectKind::real: return real(body);
            case ObjectKind::complex: return complex(body);
            case ObjectKind::text: return text(object);
            case ObjectKind::bytes: return bytes(object + reader_.layout().bytes_data, word_at(memory, body));
            case ObjectKind::bytearray:
                return "bytearray(" +
                       bytes(pointer_at(memory, body + 3 * word_size), word_at(memory, body)).value_or("?") + ")";
            case ObjectKind::list: return "[" + items(object, type.kind) + "]";
            case ObjectKind::tuple:
                return "(" + items(object, type.kind) + (reader_.length(object, type.kind) == 1 ? ",)" : ")");
            case ObjectKind::dict: return "{" + entries(object) + "}";
            case ObjectKind::set:
                return reader_.length(object, type.kind) == 0 ? "set()" : "{" + items(object, type.kind) + "}";
            case ObjectKind::frozenset: return "frozenset({" + items(object, type.kind) + "})";
            case ObjectKind::type: return fmt::format("<class '{}'>", reader_.type_name(object));
            case ObjectKind::function: return fmt::format("<function {}>", name_at(body + 3 * word_size));
            case ObjectKind::module: return module(object);
            case ObjectKind::cell: return fmt::format("<cell: {}>", describe(pointer_at(memory, body)));
            case ObjectKind::exception:
                return fmt::format("{}({})", type.name, items(pointer_at(memory, body + word_size), ObjectKind::tuple));
            case ObjectKind::ndarray: return array(object);
            case ObjectKind::tensor:
                return describe_tensor(&reader_, memories_, tensor_implementation(reader_, object));
            case ObjectKind::other: return instance(object, type.name);
        }
        return std::nullopt;
    }

    [[nodiscard]] std::string name_at(Address field) const {
        return read_python_string(reader_.memory(), reader_.layout(), pointer_at(reader_.memory(), field))
            .value_or("?");
    }

    [[nodiscard]] std::optional<std::string> boolean(Address object) const {
        const auto number = read_python_integer(reader_.memory(), reader_.layout(), object);
        if (!number) return std::nullopt;
        return *number == "0" ? "False" : "True";
    }

    [[nodiscard]] std::optional<std::string> real(Address body) const {
        const auto value = load<double>(reader_.memory(), body);
        return value ? std::optional(float_repr(*value)) : std::nullopt;
    }

    [[nodiscard]] std::optional<std::string> complex(Address body) const {
        const auto parts = load<std::array<double, 2>>(reader_.memory(), body);
        return parts ? std::optional(fmt::format("({}{:+}j)", parts->front(), parts->back())) : std::nullopt;
    }

    [[nodiscard]] std::optional<std::string> text(Address object) const {
        const auto start = read_python_characters(reader_.memory(), reader_.layout(), object, most_characters);
        if (!start) return std::nullopt;
        return string_repr(*start, false,
                           word_at(reader_.memory(), object + reader_.layout().string_length) > most_characters);
    }

    [[nodiscard]] std::optional<std::string> bytes(Address data, std::uint64_t size) const {
        const auto start = load_bytes(reader_.memory(), data, std::min(size, most_characters));
        return start ? std::optional(string_repr(as_characters(*start), true, size > most_characters)) : std::nullopt;
    }

    [[nodiscard]] std::optional<std::string> array(Address object) const {
        const auto found = reader_.array(object);
        return found ? std::optional(core::describe(*found, memories_)) : std::nullopt;
    }

    template <class Item, class Show>
    std::string listed(const std::vector<Item>& first_items, std::uint64_t length, Show show) {
        std::vector<std::string> parts;
        for (const Item& item : first_items) {
            if (budget_ == 0) break;
            --budget_;
            parts.push_back(show(item));
        }
        if (parts.size() < length) parts.emplace_back("...");
        return join(parts, ", ");
    }

    std::string items(Address container, ObjectKind kind) {
        return listed(reader_.items(container, kind, 0, budget_), reader_.length(container, kind),
                      [this](Address item) { return describe(item); });
    }

    std::string entries(Address dict) {
        return listed(reader_.entries(dict, budget_), reader_.length(dict, ObjectKind::dict),
                      [this](const auto& entry) {
                          const std::string key = describe(entry.key);
                          return key + ": " + describe(entry.value);
                      });
    }

    std::string module(Address object) {
        const Address name = reader_.attribute(object, "__name__");
        return name ? fmt::format("<module {}>", describe(name)) : "<module>";
    }

    std::string instance(Address object, const std::string& type) {
        const auto scalar = element_type_named(type.starts_with("numpy.") ? type.substr(type.find('.') + 1) : "");
        if (const auto value = load_bytes(reader_.memory(), reader_.body(object), scalar.size);
            value && scalar.is_known())
            return fmt::format("np.{}({})", scalar.name, element_text(scalar, value->data()));

        auto attributes = reader_.attributes(object);
        if (attributes.empty()) return fmt::format("<{} object at {:#x}>", type, object.value);
        if (instances_ == deepest_instance) return type + "(...)";
        std::ranges::stable_partition(attributes, [](const NamedObject& each) { return !each.name.starts_with('_'); });
        ++instances_;
        const std::string shown = listed(attributes, attributes.size(), [this](const NamedObject& attribute) {
            return attribute.name + "=" + describe(attribute.object);
        });
        --instances_;
        return fmt::format("{}({})", type, shown);
    }

    const ObjectReader& reader_;
    const Memories& memories_;
    std::vector<Address> enclosing_;
    std::size_t instances_ = 0;
    std::uint64_t budget_ = most_elements;
};

}  // namespace

std::string describe_object(const ObjectReader& reader, const Memories& memories, Address object) {
    return Describer(reader, memories).describe(object);
}

}  // namespace pycudadbg::core
