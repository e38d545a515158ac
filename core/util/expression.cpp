#include "core/util/expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace pycudadbg::core {
namespace {

// Any other = is a token by itself, and so part of an assignment.
constexpr auto long_operators = std::to_array<std::string_view>({"<<", ">>", "==", "!=", "<=", ">=", "++", "--", "->"});

// These are followed by a bracket, and are no calls.
constexpr auto operator_words = std::to_array<std::string_view>({"sizeof", "alignof", "decltype", "and", "or", "not"});

bool is_in_word(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$';
}

std::string_view first_token(std::string_view text) {
    std::size_t end = 1;
    if (text.front() == '"' || text.front() == '\'') {
        while (end < text.size() && text[end] != text.front()) end += text[end] == '\\' ? 2 : 1;
        return text.substr(0, end + 1);
    }
    if (std::ranges::count(long_operators, text.substr(0, 2)) > 0) return text.substr(0, 2);
    while (is_in_word(text.front()) && end < text.size() &&
           (is_in_word(text[end]) || text.substr(end).starts_with("::"))) {
        end += is_in_word(text[end]) ? 1 : 2;
    }
    return text.substr(0, end);
}

bool may_be_callee(std::string_view token) {
    return (is_name(token) && std::ranges::count(operator_words, token) == 0) || token == ">" || token == ">>" ||
           token == "]" || token.starts_with('\'');
}

}  // namespace

std::vector<std::string_view> tokens_of(std::string_view expression) {
    std::vector<std::string_view> tokens;
    for (; !expression.empty(); expression.remove_prefix(tokens.back().size()))
        tokens.push_back(first_token(expression));
    return tokens;
}

bool is_name(std::string_view token) {
    return !token.empty() && (std::isalpha(static_cast<unsigned char>(token.front())) != 0 || token.front() == '_');
}

bool is_repeatable(std::string_view expression) {
    std::string_view previous;
    for (const std::string_view token : tokens_of(expression)) {
        if (token == "=" || token == "++" || token == "--" || (token == "(" && may_be_callee(previous))) return false;
        // `a > (b)` is a comparison, and `f<int>(b)` a call.
        if (token != " " || previous == ">") previous = token;
    }
    return true;
}

std::vector<std::string_view> tokens_that_may_be_assigned(std::string_view expression) {
    auto tokens = tokens_of(expression);
    if (std::ranges::count(tokens, "++") + std::ranges::count(tokens, "--") > 0) return tokens;
    while (!tokens.empty() && tokens.back() != "=") tokens.pop_back();
    return tokens;
}

bool may_follow_pointer(std::string_view expression) {
    std::string_view previous;
    for (const std::string_view token : tokens_of(expression)) {
        const bool is_product =
            !previous.empty() && is_in_word(previous.front()) && std::ranges::count(operator_words, previous) == 0;
        if (token == "[" || token == "->" || (token == "*" && !is_product)) return true;
        if (token != " ") previous = token;
    }
    return false;
}

}  // namespace pycudadbg::core
