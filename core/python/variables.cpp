#include "core/python/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/python/objects.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

using ObjectKind = ObjectReader::Kind;

constexpr std::uint64_t no_limit = std::numeric_limits<std::uint64_t>::max();

std::uint32_t count_arguments(const ObjectReader& reader, Address code) {
    const auto field = [&](std::uint64_t offset) {
        return load<std::uint32_t>(reader.memory(), reader.body(code) + offset).value_or(0);
    };
    const ObjectLayout& layout = reader.layout().objects;
    const std::uint32_t flags = field(layout.code_flags);
    const std::uint32_t starred = ((flags >> 2U) & 1U) + ((flags >> 3U) & 1U);  // CO_VARARGS, CO_VARKEYWORDS
    return field(layout.code_argument_count) + field(layout.code_argument_count + 8) + starred;
}

std::vector<NamedObject> fast_variables(const ObjectReader& reader, Address frame, bool with_locals) {
    const PythonLayout& layout = reader.layout();
    const Memory& memory = reader.memory();
    const Address code{word_at(memory, frame + layout.frame_code) & ~layout.code_tag_bits};
    std::vector<std::string> names;
    for (const std::uint64_t offset : layout.objects.code_variable_names) {
        if (offset == 0) continue;
        for (const Address name :
             reader.items(pointer_at(memory, reader.body(code) + offset), ObjectKind::tuple, 0, no_limit))
            names.push_back(read_python_string(memory, layout, name).value_or("?"));
    }
    const std::vector<std::string> arguments(
        names.begin(), names.begin() + std::min<std::ptrdiff_t>(count_arguments(reader, code), std::ssize(names)));

    std::vector<NamedObject> variables;
    const auto slots = load_all<std::uint64_t>(memory, frame + layout.objects.frame_variables, names.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
        Address object{slots[i] & ~layout.code_tag_bits};
        if (object && reader.kind_of(object) == ObjectKind::cell) object = pointer_at(memory, reader.body(object));
        if (object && (with_locals || std::ranges::count(arguments, names[i]) > 0))
            variables.push_back({names[i], object});
    }
    return variables;
}

bool is_hidden(const NamedObject& variable) {
    return variable.name.starts_with("__") || variable.name.starts_with('.');
}

Refusal needs_code(std::string_view path) {
    return Refusal(error(
        "python.not-running", fmt::format("`{}` cannot be evaluated, as no Python code can run at this stop", path),
        "a variable can be read, with any `.attribute`, `[3]` or `['key']`; for more, stop in Python"));
}

std::string_view take_name(std::string_view& text) {
    const auto* end = std::ranges::find_if_not(
        text, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80; });
    const std::string_view name(text.begin(), end);
    text.remove_prefix(name.size());
    return name;
}

Address object_named(const std::vector<NamedObject>& objects, std::string_view name) {
    const auto found = std::ranges::find(objects, name, &NamedObject::name);
    return found == objects.end() ? Address{} : found->object;
}

// Null if it has none; nothing if it would take code to tell.
std::optional<Address> subscript(const ObjectReader& reader, Address container, std::string_view key) {
    const ObjectKind kind = reader.kind_of(container);
    const bool is_quoted = key.size() >= 2 && contains("'\"", key.substr(0, 1)) && key.back() == key.front();
    if (kind == ObjectKind::dict && is_quoted)
        return object_named(reader.named_entries(container), key.substr(1, key.size() - 2));
    const auto index = parse_number<std::int64_t>(key);
    if (index && kind == ObjectKind::dict) {
        for (const auto& entry : reader.entries(container, no_limit)) {
            if (reader.kind_of(entry.key) == ObjectKind::integer &&
                read_python_integer(reader.memory(), reader.layout(), entry.key) == key)
                return entry.value;
        }
        return Address{};
    }
    if (!index || (kind != ObjectKind::list && kind != ObjectKind::tuple)) return std::nullopt;
    const std::uint64_t position =
        static_cast<std::uint64_t>(*index) + (*index < 0 ? reader.length(container, kind) : 0);
    const auto items = reader.items(container, kind, position, 1);
    return items.empty() ? Address{} : items.front();
}

}  // namespace

std::vector<NamedObject> read_variables(const ObjectReader& reader, Address frame, bool with_locals) {
    const ObjectLayout& layout = reader.layout().objects;
    std::vector<NamedObject> variables = fast_variables(reader, frame, with_locals);
    const auto field = [&](std::uint64_t offset) { return pointer_at(reader.memory(), frame + offset); };
    if (with_locals && field(layout.frame_locals) == field(layout.frame_globals))
        std::ranges::move(read_globals(reader, frame), std::back_inserter(variables));
    std::erase_if(variables, is_hidden);
    return variables;
}

std::vector<NamedObject> read_globals(const ObjectReader& reader, Address frame) {
    auto globals = reader.named_entries(pointer_at(reader.memory(), frame + reader.layout().objects.frame_globals));
    std::erase_if(globals, is_hidden);
    return globals;
}

Address follow_path(const ObjectReader& reader, Address frame, std::string_view path) {
    std::string_view rest = path;
    const std::string_view name = take_name(rest);
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name.front())) != 0 || contains(path, "("))
        throw needs_code(path);
    Address object = object_named(fast_variables(reader, frame, true), name);
    const Address globals = pointer_at(reader.memory(), frame + reader.layout().objects.frame_globals);
    if (!object) object = object_named(reader.named_entries(globals), name);

    while (object && !rest.empty()) {
        const auto closing = rest.find(']');
        std::optional<Address> next;
        if (rest.starts_with('.')) {
            rest.remove_prefix(1);
            next = object_named(reader.attributes(object), take_name(rest));
        } else if (rest.starts_with('[') && closing != std::string_view::npos) {
            next = subscript(reader, object, trim(rest.substr(1, closing - 1)));
            rest.remove_prefix(closing + 1);
        }
        if (!next) throw needs_code(path);
        object = *next;
    }
    if (object) return object;
    throw Refusal(error("command.failed",
                        fmt::format("`{}` is not in memory", path.substr(0, path.size() - rest.size())),
                        "`info locals` lists the variables; a property can be evaluated only at a stop in Python"));
}

}  // namespace pycudadbg::core
