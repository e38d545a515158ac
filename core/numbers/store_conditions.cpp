#include "core/numbers/store_conditions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/util/cpp_comments.hpp"
#include "core/util/definitions.hpp"
#include "core/util/expression.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// The first of these letters that is in no brackets, or the end.
std::size_t find_outside_brackets(std::string_view text, std::string_view letters) {
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (depth == 0 && contains(letters, text.substr(at, 1))) return at;
        depth += contains("([{", text.substr(at, 1)) ? 1 : contains(")]}", text.substr(at, 1)) ? -1 : 0;
    }
    return text.size();
}

// Takes the text up to there off its front, and that letter too.
std::string_view take_until(std::string_view& text, std::string_view letters) {
    const std::size_t end = find_outside_brackets(text, letters);
    return trim(std::exchange(text, text.substr(std::min(end + 1, text.size()))).substr(0, end));
}

// It holds for a NaN of any type.
std::string differs_from_itself(std::string_view value) {
    const auto tokens = tokens_of(value);
    return fmt::format(fmt::runtime(tokens.size() == 1 ? "{0} != {0}" : "({0}) != ({0})"), value);
}

bool can_be_tested(std::string_view value) {
    static constexpr auto effects = std::to_array<std::string_view>({"atomic", "rand", "shfl", "sync"});
    return !value.empty() && tokens_that_may_be_assigned(value).empty() && !contains_any(value, effects);
}

// "if (i < n) out[i] += x;"
std::string condition_for_cuda_statement(std::string_view statement) {
    std::string guard;
    if (statement.starts_with("if (")) {
        statement.remove_prefix(std::string_view("if (").size());
        guard = take_until(statement, ")");
        if (!can_be_tested(guard)) return {};
    }
    statement = take_until(statement, ";");
    std::string value;
    if (statement.starts_with("atomicAdd(")) {
        statement.remove_prefix(std::string_view("atomicAdd(").size());
        take_until(statement, ",");
        value = take_until(statement, ")");
    } else {
        const std::string_view target = take_until(statement, "=");
        const bool is_compound = !target.empty() && contains("+-*/", target.substr(target.size() - 1));
        const std::string_view place = trim(target.substr(0, target.size() - (is_compound ? 1 : 0)));
        // A declaration has a space.
        const bool is_store =
            (place.starts_with('*') || contains(place, "[")) && find_outside_brackets(place, " ") == place.size();
        if (!is_store || statement.empty()) return {};
        value = is_compound ? fmt::format("{} ({})", target, trim(statement)) : std::string(trim(statement));
    }
    if (!can_be_tested(value)) return {};
    return (guard.empty() ? "" : fmt::format("({}) && ", guard)) + differs_from_itself(value);
}

// "tl.store(out + offsets, y, mask=offsets < n)"
std::string condition_for_triton_statement(std::string_view statement) {
    if (!statement.starts_with("tl.store(") && !statement.starts_with("tl.atomic_add(")) return {};
    statement.remove_prefix(statement.find('(') + 1);
    take_until(statement, ",");
    std::string_view arguments = take_until(statement, ")");
    const std::string_view value = take_until(arguments, ",");
    std::string_view mask = take_until(arguments, ",");
    if (mask.starts_with("mask=")) mask.remove_prefix(std::string_view("mask=").size());
    if (!can_be_tested(value) || (!mask.empty() && !can_be_tested(mask))) return {};
    return mask.empty() ? differs_from_itself(value) : fmt::format("({}) & ({})", mask, differs_from_itself(value));
}

}  // namespace

std::vector<StoreCondition> conditions_for_cuda_stores(std::span<const std::string> lines, int first_line) {
    const std::string text = without_comments(join(lines, "\n"));
    const auto code = split(text, '\n');
    const int end = std::min<int>(end_of_braced_function(lines, first_line), std::ssize(code));
    std::vector<StoreCondition> found;
    for (int line = first_line + 1; line < end; ++line) {
        const int start = line;
        std::string statement(trim(code[line - 1]));
        while (!statement.empty() && !contains(";{}", statement.substr(statement.size() - 1)) &&
               !statement.starts_with('#') && line + 1 < end)
            statement += fmt::format(" {}", trim(code[line++]));
        if (std::string condition = condition_for_cuda_statement(statement); !condition.empty())
            found.push_back({start, std::move(condition)});
    }
    return found;
}

std::vector<StoreCondition> conditions_for_triton_stores(std::span<const std::string> lines, std::string_view kernel) {
    const auto definitions = python_definitions(lines);
    std::vector<StoreCondition> found;
    if (std::ranges::count(definitions, kernel, &Definition::name) != 1) return found;
    const Definition& own = *std::ranges::find(definitions, kernel, &Definition::name);
    for (const PythonStatement& each : python_statements(lines)) {
        if (each.lines.first < own.first_line || each.lines.last > own.last_line) continue;
        std::string statement;
        for (const std::string& line : lines.subspan(each.lines.first - 1, each.lines.last - each.lines.first + 1))
            statement += trim(std::string_view(line).substr(0, line.find('#')));
        if (std::string condition = condition_for_triton_statement(statement); !condition.empty())
            found.push_back({each.lines.first, std::move(condition)});
    }
    return found;
}

}  // namespace pycudadbg::core
