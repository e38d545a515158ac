#include "gdb/values/tensor_calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/array/subscript.hpp"
#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

using Tokens = std::span<const std::string_view>;

constexpr auto methods =
    std::to_array<std::string_view>({"dim", "item", "numel", "size", "sizes", "stride", "strides"});

// How many tokens the group has that these start with, both brackets included. 0 if there is none.
std::size_t group_length(Tokens tokens, std::string_view opening, std::string_view closing) {
    int depth = 0;
    for (std::size_t at = 0; at < tokens.size() && tokens.front() == opening; ++at) {
        depth += static_cast<int>(tokens[at] == opening) - static_cast<int>(tokens[at] == closing);
        if (depth == 0) return at + 1;
    }
    return 0;
}

// What is between the brackets of the group that `rest` starts with, which it is moved past.
std::optional<std::string> take_group(Tokens& rest, std::string_view opening, std::string_view closing) {
    const std::size_t length = group_length(rest, opening, closing);
    if (length == 0) return std::nullopt;
    return std::string(core::trim(core::join(std::exchange(rest, rest.subspan(length)).subspan(1, length - 2), "")));
}

bool is_member_access(std::string_view token) { return token == "." || token == "->"; }

bool starts_with_method(Tokens rest) {
    return rest.size() > 2 && is_member_access(rest[0]) && std::ranges::count(methods, rest[1]) > 0 &&
           (rest[2] == "(" || rest[2] == "<");
}

class TensorReader {
public:
    TensorReader(MiClient& debugger, const Readers& readers) : debugger_(debugger), readers_(readers) {}

    std::string rewrite(std::string_view expression) {
        const auto tokens = core::tokens_of(expression);
        std::string text;
        for (Tokens rest = tokens; !rest.empty();) {
            if (!core::is_name(rest.front()) || core::trim(text).ends_with('.') || core::trim(text).ends_with("->")) {
                text += std::exchange(rest, rest.subspan(1)).front();
                continue;
            }
            const auto operand = read_operand(rest);
            const auto* part = std::get_if<core::Array>(&operand);
            text += part != nullptr ? element(*part) : std::get<std::string>(operand);
        }
        return text;
    }

    // A name, with the members and subscripts that follow it.
    std::variant<std::string, core::Array> read_operand(Tokens& rest) {
        std::string path(std::exchange(rest, rest.subspan(1)).front());
        for (;;) {
            const bool is_subscript = group_length(rest, "[", "]") > 0;
            const bool is_pointer = !rest.empty() && rest.front() == "->";
            if (auto tensor =
                    is_subscript || starts_with_method(rest) ? find(is_pointer ? "*" + path : path) : std::nullopt) {
                while (const auto index = take_group(rest, "[", "]"))
                    tensor = core::at_index(*tensor, 0, integer(*index));
                if (starts_with_method(rest)) return read_call(*tensor, rest);
                return *tensor;
            }
            if (is_subscript) {
                path += fmt::format("[{}]", rewrite(*take_group(rest, "[", "]")));
            } else if (rest.size() > 1 && is_member_access(rest[0]) && core::is_name(rest[1])) {
                path += core::join(std::exchange(rest, rest.subspan(2)).first(2), "");
            } else {
                return path;
            }
        }
    }

private:
    std::optional<core::Array> find(const std::string& path) {
        const std::string type = debugger_.try_console("whatis " + path).output;
        const std::string_view name = core::trim(std::string_view(type).substr(0, type.find_last_not_of("& \n") + 1));
        const bool may_be_one = name.ends_with("Tensor") || name.ends_with("TensorBase") ||
                                name.ends_with("::value_type") || name.ends_with("::Variable");
        if (!may_be_one || !core::is_repeatable(path)) return std::nullopt;
        auto tensor = array_in(bare_value(debugger_.evaluate(fmt::format("*&({})", path)).value_or("")), readers_);
        return tensor && !tensor->whole ? tensor : std::nullopt;
    }

    std::string read_call(const core::Array& tensor, Tokens& rest) {
        const std::string_view method = std::exchange(rest, rest.subspan(2))[1];
        const auto type = take_group(rest, "<", ">");
        const auto argument = take_group(rest, "(", ")");
        const bool takes_axis = method == "size" || method == "stride";
        if (!argument || argument->empty() == takes_axis)
            throw bad_expression(
                fmt::format("a tensor's `{}` takes {}", method, takes_axis ? "a dimension" : "no argument"));
        if (method == "item") return type ? fmt::format("(({}) {})", *type, element(tensor)) : element(tensor);
        if (method == "dim") return fmt::format("{}L", tensor.shape.size());
        if (method == "numel") return fmt::format("{}L", tensor.count());

        const auto numbers = method.starts_with("size") ? tensor.shape : core::strides_in_elements(tensor);
        const auto axis = takes_axis ? argument : take_group(rest, "[", "]");
        if (axis) return fmt::format("{}L", numbers[core::axis_numbered(tensor, integer(*axis))]);
        if (numbers.empty()) throw bad_expression("this tensor has no dimensions");
        return fmt::format("{{{}L}}", core::join(numbers, "L, "));
    }

    // As a literal of its type, which has no name for what is not a number.
    [[nodiscard]] std::string element(const core::Array& tensor) const {
        using Kind = core::ElementType::Kind;
        const std::string text = core::only_element(tensor, readers_.memories);
        if (tensor.element.kind == Kind::boolean) return text == "True" || text == "true" ? "(1 == 1)" : "(1 == 0)";
        if (tensor.element.kind == Kind::complex)
            throw bad_expression("a complex element cannot be part of an expression");
        if (tensor.element.kind != Kind::floating) return fmt::format("({})", text);
        const std::string number = text.ends_with("nan") ? "-(0.0 / 0.0)" : core::replace_all(text, "inf", "1.0 / 0.0");
        return fmt::format("(({}) ({}))", tensor.element.size == sizeof(double) ? "double" : "float", number);
    }

    std::int64_t integer(const std::string& expression) {
        const auto value = core::is_repeatable(rewrite(expression))
                               ? debugger_.evaluate_as<std::int64_t>(fmt::format("(long) ({})", rewrite(expression)))
                               : std::nullopt;
        if (!value) throw bad_expression(fmt::format("`{}` is not a plain number here", expression));
        return *value;
    }

    MiClient& debugger_;
    const Readers& readers_;
};

}  // namespace

std::string with_number_tests_spelled_out(std::string_view expression) {
    static constexpr auto tests = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"isnan", "(# != #)"}, {"isinf", "(# == # && # - # != 0)"}, {"isfinite", "(# - # == 0)"}});
    const auto tokens = core::tokens_of(expression);
    std::string text;
    for (Tokens rest = tokens; !rest.empty();) {
        const std::string_view token = std::exchange(rest, rest.subspan(1)).front();
        const auto* test = std::ranges::find(tests, token.substr(token.starts_with("std::") ? 5 : 0),
                                             [](const auto& each) { return each.first; });
        Tokens after = rest;
        const auto argument = test != tests.end() && !text.ends_with('.') ? take_group(after, "(", ")") : std::nullopt;
        if (!argument || !core::is_repeatable(*argument)) {
            text += token;
            continue;
        }
        text += core::replace_all(std::string(test->second), "#", fmt::format("({})", *argument));
        rest = after;
    }
    return text;
}

bool may_call_tensor_method(std::string_view expression) {
    const auto tokens = core::tokens_of(expression);
    for (Tokens rest = tokens; !rest.empty(); rest = rest.subspan(1)) {
        const bool is_containers = rest.size() > 3 && rest[1] == "size" && rest[3] == ")";
        if (starts_with_method(rest) && !is_containers) return true;
    }
    return false;
}

std::string with_tensors_read(MiClient& debugger, std::string_view expression, const Readers& readers) {
    return TensorReader(debugger, readers).rewrite(expression);
}

std::optional<core::Array> part_of_tensor(MiClient& debugger, std::string_view expression, const Readers& readers) {
    const auto tokens = core::tokens_of(core::trim(expression));
    if (tokens.empty() || !core::is_name(tokens.front()) || tokens.back() != "]") return std::nullopt;
    Tokens rest = tokens;
    const auto operand = TensorReader(debugger, readers).read_operand(rest);
    const auto* part = std::get_if<core::Array>(&operand);
    return part != nullptr && rest.empty() ? std::optional(*part) : std::nullopt;
}

}  // namespace pycudadbg::gdb
