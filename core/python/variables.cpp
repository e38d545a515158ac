#include "core/python/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "core/python/objects.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using ObjectKind = ObjectReader::Kind;

constexpr std::uint64_t no_limit = std::numeric_limits<std::uint64_t>::max();

constexpr std::uint32_t has_fast_locals = 0x1, has_varargs = 0x4, has_varkeywords = 0x8;  // Of a code object's flags.

Address code_of(const ObjectReader& reader, Address frame) {
    return {word_at(reader.memory(), frame + reader.layout().frame_code) & ~reader.layout().code_tag_bits};
}

std::uint32_t code_field(const ObjectReader& reader, Address code, std::uint64_t offset) {
    return load<std::uint32_t>(reader.memory(), reader.body(code) + offset).value_or(0);
}

std::uint32_t count_arguments(const ObjectReader& reader, Address code) {
    const ObjectLayout& layout = reader.layout().objects;
    const int starred = std::popcount(code_field(reader, code, layout.code_flags) & (has_varargs | has_varkeywords));
    return code_field(reader, code, layout.code_argument_count) +
           code_field(reader, code, layout.code_argument_count + 8) + static_cast<std::uint32_t>(starred);
}

bool is_of_function(const ObjectReader& reader, Address frame) {
    return (code_field(reader, code_of(reader, frame), reader.layout().objects.code_flags) & has_fast_locals) != 0;
}

std::vector<std::string> variable_names(const ObjectReader& reader, Address code) {
    std::vector<std::string> names;
    for (const std::uint64_t offset : reader.layout().objects.code_variable_names) {
        if (offset == 0) continue;
        for (const Address name :
             reader.items(pointer_at(reader.memory(), reader.body(code) + offset), ObjectKind::tuple, 0, no_limit))
            names.push_back(read_python_string(reader.memory(), reader.layout(), name).value_or("?"));
    }
    return names;
}

std::vector<NamedObject> fast_variables(const ObjectReader& reader, Address frame, bool with_locals) {
    const PythonLayout& layout = reader.layout();
    const Memory& memory = reader.memory();
    const Address code = code_of(reader, frame);
    const std::vector<std::string> names = variable_names(reader, code);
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

// A module, a class's body and code under exec() keep their variables in a dict.
std::vector<NamedObject> namespace_variables(const ObjectReader& reader, Address frame) {
    const Address names = pointer_at(reader.memory(), frame + reader.layout().objects.frame_locals);
    if (is_of_function(reader, frame) || reader.kind_of(names) != ObjectKind::dict) return {};
    return reader.named_entries(names);
}

bool is_hidden(const NamedObject& variable) {
    // The last are pytest's, for the parts of an assertion.
    return variable.name.starts_with("__") || variable.name.starts_with('.') || variable.name.starts_with("@py");
}

}  // namespace

std::vector<NamedObject> read_variables(const ObjectReader& reader, Address frame, bool with_locals) {
    std::vector<NamedObject> variables = fast_variables(reader, frame, with_locals);
    if (with_locals) std::ranges::move(namespace_variables(reader, frame), std::back_inserter(variables));
    std::erase_if(variables, is_hidden);
    return variables;
}

std::vector<NamedObject> read_globals(const ObjectReader& reader, Address frame) {
    auto globals = reader.named_entries(pointer_at(reader.memory(), frame + reader.layout().objects.frame_globals));
    std::erase_if(globals, is_hidden);
    return globals;
}

// A function's variable hides a global of its name even before it has a value.
Address variable_named(const ObjectReader& reader, Address frame, std::string_view name) {
    if (const Address object = object_named(fast_variables(reader, frame, true), name)) return object;
    if (is_of_function(reader, frame) && std::ranges::count(variable_names(reader, code_of(reader, frame)), name) > 0)
        return {};
    if (const Address object = object_named(namespace_variables(reader, frame), name)) return object;
    const Address globals = pointer_at(reader.memory(), frame + reader.layout().objects.frame_globals);
    return object_named(reader.named_entries(globals), name);
}

}  // namespace pycudadbg::core
