#include "core/jit/kernel_expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "core/util/expression.hpp"
#include "core/util/finding.hpp"
#include "core/util/refusals.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

struct NotPython {};

constexpr int deepest_brackets = 100;

// From the loosest, which is tighter than a comparison. C has the first three looser.
constexpr auto binary_operators = std::to_array<std::array<std::string_view, 5>>(
    {{"|"}, {"^"}, {"&"}, {"<<", ">>"}, {"+", "-"}, {"//", "*", "/", "%", "@"}});
constexpr auto comparison_operators = std::to_array<std::string_view>({"==", "!=", "<=", ">=", "<", ">"});

class Translator {
public:
    Translator(std::string_view text, Rounding rounding, KernelNames& names)
        : rest_(trim(text)), rounding_(rounding), names_(names) {}

    std::string whole() {
        std::string c = expression();
        if (!rest_.empty()) throw NotPython{};
        return c;
    }

private:
    bool take(std::string_view token) {
        const bool is_there = !token.empty() && rest_.starts_with(token) && (!is_name(token) || word() == token);
        if (is_there) rest_ = trim(rest_.substr(token.size()));
        return is_there;
    }

    void expect(std::string_view token) {
        if (!take(token)) throw NotPython{};
    }

    [[nodiscard]] std::string_view word() const {
        const auto is_in_word = [](unsigned char letter) {
            return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
        };
        return {rest_.begin(), std::ranges::find_if_not(rest_, is_in_word)};
    }

    std::string_view take_any(std::span<const std::string_view> tokens) {
        for (const std::string_view token : tokens) {
            if (take(token)) return token;
        }
        return {};
    }

    std::string expression() {
        std::string value = either();
        if (!take("if")) return value;
        const std::string test = either();
        expect("else");
        return fmt::format("({} ? {} : {})", test, value, nested(&Translator::expression));
    }

    std::string nested(std::string (Translator::*part)()) {
        if (++depth_ > deepest_brackets || rest_.size() > 10'000) throw NotPython{};
        std::string c = (this->*part)();
        --depth_;
        return c;
    }

    // Each gives one of its operands, as in Python.
    std::string either() {
        const std::string left = both();
        return take("or") ? fmt::format("({0} ? {0} : {1})", left, nested(&Translator::either)) : left;
    }

    std::string both() {
        const std::string left = negation();
        return take("and") ? fmt::format("({0} ? {1} : {0})", left, nested(&Translator::both)) : left;
    }

    std::string negation() { return take("not") ? fmt::format("(!{})", nested(&Translator::negation)) : comparison(); }

    std::string comparison() {
        std::string left = binary(0);
        std::vector<std::string> tests;
        for (std::string_view sign; !(sign = take_any(comparison_operators)).empty();) {
            std::string right = binary(0);
            tests.push_back(fmt::format("{} {} {}", std::exchange(left, right), sign, right));
        }
        return tests.empty() ? left : '(' + join(tests, " && ") + ')';
    }

    std::string binary(std::size_t level) {
        if (level == binary_operators.size()) return unary();
        std::string left = binary(level + 1);
        for (std::string_view sign; !(sign = take_any(binary_operators.at(level))).empty();) {
            left = apply(left, sign, binary(level + 1));
            if (left.size() > 100'000) throw NotPython{};
        }
        return left;
    }

    std::string apply(const std::string& left, std::string_view sign, const std::string& right) {
        if (sign == "@") return names_.counted(left, right);
        if (sign == "/") return fmt::format("((double){} / {})", left, right);
        if (sign != "%" && sign != "//") return fmt::format("({} {} {})", left, sign, right);
        const std::string remainder = rounding_ == Rounding::down
                                          ? fmt::format("(({0} % {1} + {1}) % {1})", left, right)
                                          : fmt::format("({} % {})", left, right);
        return sign == "%" ? remainder : fmt::format("(({} - {}) / {})", left, remainder, right);
    }

    std::string unary() {
        if (take("~")) throw bad_expression("`~` cannot be evaluated in a kernel", "for a truth value, write `not`");
        if (take("-")) return fmt::format("(-{})", nested(&Translator::unary));
        return with_trailers(atom());
    }

    std::string atom() {
        if (take("(")) {
            std::string inner = nested(&Translator::expression);
            expect(")");
            return inner;
        }
        if (take("True")) return "true";
        if (take("False")) return "false";
        const std::string_view first = word();
        if (first.empty()) throw NotPython{};
        if (std::isdigit(static_cast<unsigned char>(first.front())) != 0) return number();
        rest_ = trim(rest_.substr(first.size()));
        // What comes from a module means the same without it.
        if ((first == "tl" || first == "cuda" || first == "math") && take(".")) return atom();
        return take("(") ? call_of(first) : names_.variable(first);
    }

    std::string number() {
        std::string text(word());
        rest_.remove_prefix(text.size());
        while (rest_.starts_with('.') ||
               (!text.starts_with("0x") && text.ends_with('e') && rest_.find_first_of("+-") == 0)) {
            text += rest_.front();
            rest_.remove_prefix(1);
            text += word();
            rest_.remove_prefix(word().size());
        }
        rest_ = trim(rest_);
        return replace_all(text, "_", "");
    }

    std::string call_of(std::string_view function) {
        if (take("axis")) expect("=");
        const std::string argument = nested(&Translator::expression);
        expect(")");
        if (function == "program_id") return names_.subscript(names_.variable(function), {{argument}});
        if (function == "len") return names_.subscript(names_.attribute(argument, "shape"), {{"0"}});
        if (function == "abs") return fmt::format("({0} < 0 ? -{0} : {0})", argument);
        if (function == "int" || function == "float")
            return fmt::format("(({}){})", function == "int" ? "long" : "double", argument);
        return fmt::format("{}({})", function, argument);
    }

    std::string with_trailers(std::string value) {
        while (true) {
            if (take("[")) {
                std::vector indices{index()};
                while (take(",")) indices.push_back(index());
                expect("]");
                value = names_.subscript(value, indices);
            } else if (take(".")) {
                const std::string_view name = word();
                expect(name);
                value = names_.attribute(value, name);
            } else {
                return value;
            }
        }
    }

    KernelNames::Index index() {
        const auto bound = [this] { return rest_.find_first_of(":,]") == 0 ? "" : nested(&Translator::expression); };
        KernelNames::Index index{bound()};
        if (take(":")) index.stop = bound();
        if (index.start.empty() && !index.stop) throw NotPython{};
        return index;
    }

    std::string_view rest_;
    Rounding rounding_;
    KernelNames& names_;
    int depth_ = 0;
};

}  // namespace

std::string KernelNames::attribute(const std::string& owner, std::string_view name) {
    return fmt::format("{}.{}", owner, name);
}

std::string KernelNames::subscript(const std::string& owner, const std::vector<Index>& indices) {
    if (indices.size() != 1 || indices.front().stop)
        throw bad_expression(fmt::format("`{}` takes one index, and no slice", owner),
                             "for several elements, write POINTER@COUNT");
    return fmt::format("{}[{}]", owner, indices.front().start);
}

std::optional<std::string> python_expression_in_c(std::string_view expression, Rounding rounding, KernelNames& names) {
    try {
        return Translator(expression, rounding, names).whole();
    } catch (const NotPython&) {
        return std::nullopt;
    }
}

}  // namespace pycudadbg::core
