#include "core/binary/function_name.hpp"

#include <cxxabi.h>

#include <cctype>
#include <cstdlib>
#include <memory>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view anonymous = "(anonymous namespace)";
constexpr std::string_view operator_word = "operator";

// The length of the bracketed group that starts `text`.
std::size_t group_length(std::string_view text) {
    int brackets = 0;
    int angles = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char letter = text[i];
        if (letter == '(' || letter == '[' || letter == '{') ++brackets;
        if (letter == ')' || letter == ']' || letter == '}') --brackets;
        // Inside other brackets, an angle may be a comparison.
        if (brackets == 0 && letter == '<') ++angles;
        if (brackets == 0 && letter == '>') --angles;
        if (brackets <= 0 && angles <= 0) return i + 1;
    }
    return text.size();
}

// The length of the operator's name that starts `text`, or 0.
std::size_t operator_length(std::string_view text) {
    if (!text.starts_with(operator_word) || text.size() == operator_word.size()) return 0;
    const std::size_t start = operator_word.size();
    if (text.substr(start).starts_with("()")) return start + 2;
    if (std::isalnum(static_cast<unsigned char>(text[start])) != 0 || text[start] == '_') return 0;
    // Template arguments can follow at once, and only an operator that starts with an angle has a second one.
    const std::string_view symbols = text[start] == '<' ? "<=>" : "+-*/%^&|~!=>[],";
    const auto end = text[start] == ' ' ? text.find_first_of("(<", start) : text.find_first_not_of(symbols, start);
    return std::min(end, text.size());
}

}  // namespace

std::string demangle(std::string_view symbol) {
    std::string name(symbol);
    if (!symbol.starts_with("_Z")) return name;
    const std::unique_ptr<char, decltype(&std::free)> readable(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
    return readable ? readable.get() : name;
}

std::string short_function_name(std::string_view signature) {
    std::string name;
    for (std::string_view rest = signature; !rest.empty();) {
        const bool starts_component = name.empty() || name.ends_with(':');
        std::size_t length = 1;
        if (rest.starts_with(anonymous)) {
            length = anonymous.size();
            name += anonymous;
        } else if (starts_component && operator_length(rest) > 0) {
            length = operator_length(rest);
            name += rest.substr(0, length);
        } else if (contains("(<[{", rest.substr(0, 1))) {
            length = group_length(rest);
            if (contains(rest.substr(0, length), "lambda") && starts_component) name += "{lambda}";
        } else if (rest.starts_with(" const") && !name.empty()) {
            length = std::string_view(" const").size();
        } else if (rest.front() == ' ') {
            // What came before was a return type, if a name follows.
            if (rest.size() > 1 && (!contains("<[&", rest.substr(1, 1)))) name.clear();
        } else if (rest.front() != '&') {
            name += rest.front();
        }
        rest.remove_prefix(length);
    }
    return name.empty() ? std::string(signature) : name;
}

std::string short_symbol_name(std::string_view symbol) { return short_function_name(demangle(symbol)); }

std::vector<std::string> parameter_types(std::string_view signature) {
    const auto length_of_part = [](std::string_view text) {
        return contains("(<[{", text.substr(0, 1)) ? group_length(text) : 1;
    };
    while (!signature.empty() && length_of_part(signature) < signature.size())
        signature.remove_prefix(length_of_part(signature));
    if (!signature.starts_with('(') || !signature.ends_with(')') || signature == "()") return {};
    std::vector<std::string> types(1);
    for (std::string_view rest = signature.substr(1, signature.size() - 2); !rest.empty();) {
        const bool is_gap = rest.starts_with(", ");
        const std::string_view part = rest.substr(0, is_gap ? 2 : length_of_part(rest));
        is_gap ? types.emplace_back() : types.back() += part;
        rest.remove_prefix(part.size());
    }
    return types;
}

std::string type_name_in(const Memory& memory, Address type_info) {
    const auto name = load_c_string(memory, pointer_at(memory, type_info + sizeof(Address)));
    // A type that is local to one file has a star first.
    return name ? replace_all(demangle("_ZTS" + name->substr(name->starts_with('*') ? 1 : 0)), "typeinfo name for ", "")
                : "";
}

bool is_generated_function(std::string_view name) {
    static constexpr auto marks = std::to_array<std::string_view>(
        {"__Pyx_", "__pyx_", "_GLOBAL__sub_I", "__static_initialization_and_", "__cxx_global_var_init"});
    // These hold the bodies of Cython's def and cdef functions, generators and lambdas.
    static constexpr auto bodies =
        std::to_array<std::string_view>({"__pyx_pf_", "__pyx_f_", "__pyx_gb_", "__pyx_lambda_funcdef_"});
    // A mangled name has its parameters' types too, so only its start counts.
    if (name.starts_with("_Z")) name.remove_prefix(std::min(name.find_first_not_of("L0123456789", 2), name.size()));
    return (starts_with_any(name, marks) || name.ends_with(".cold")) && !contains_any(name, bodies);
}

}  // namespace pycudadbg::core
