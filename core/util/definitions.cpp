#include "core/util/definitions.hpp"

#include <algorithm>
#include <array>

#include "core/util/expression.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Empty if it defines none. In Cython a type comes first, and the name is the last before the parameters.
std::string name_defined_by(std::string_view statement) {
    static constexpr auto keywords = std::to_array<std::string_view>({"def ", "async def ", "class ", "cdef class "});
    static constexpr auto typed_keywords = std::to_array<std::string_view>({"cdef ", "cpdef "});
    const bool is_typed = !starts_with_any(statement, keywords);
    if (is_typed && !starts_with_any(statement, typed_keywords)) return {};
    std::string_view previous;
    for (const std::string_view token : tokens_of(statement)) {
        if (token == "=" || token == "#") break;
        const bool ends_name = token == "(" || (!is_typed && (token == ":" || token == "["));
        if (ends_name && is_name(previous) && !previous.ends_with("def")) return std::string(previous);
        if (token != " ") previous = token;
    }
    return {};
}

}  // namespace

std::vector<Definition> python_definitions(std::span<const std::string> lines) {
    std::vector<Definition> definitions;
    std::vector<std::pair<std::size_t, std::size_t>> open;  // Each one's place in that, and its indentation.
    for (const PythonStatement& statement : python_statements(lines)) {
        const std::string& line = lines[static_cast<std::size_t>(statement.lines.first) - 1];
        const std::size_t indentation = line.find_first_not_of(" \t");
        while (!open.empty() && indentation <= open.back().second) open.pop_back();
        if (std::string name = name_defined_by(trim(line)); !name.empty()) {
            open.emplace_back(definitions.size(), indentation);
            definitions.push_back({std::move(name), statement.lines.first});
        }
        for (const auto& each : open) definitions[each.first].last_line = statement.lines.last;
    }
    return definitions;
}

std::optional<Definition> python_definition_around(std::span<const std::string> lines, int line) {
    std::optional<Definition> innermost;
    for (Definition& definition : python_definitions(lines)) {
        if (definition.first_line <= line && line <= definition.last_line) innermost = std::move(definition);
    }
    return innermost;
}

int end_of_braced_function(std::span<const std::string> lines, int first_line) {
    int depth = 0;
    for (int number = std::max(first_line, 1); number <= std::ssize(lines); ++number) {
        const std::string& line = lines[static_cast<std::size_t>(number) - 1];
        for (const std::string_view token : tokens_of(std::string_view(line).substr(0, line.find("//")))) {
            if (token == "{") ++depth;
            if (token == "}" && --depth <= 0) return number;
        }
    }
    return static_cast<int>(lines.size());
}

}  // namespace pycudadbg::core
