#include "gdb/values/spans.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/util/expression.hpp"
#include "core/util/text.hpp"
#include "gdb/values/gpu_memory.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::gdb {
namespace {

// Inside brackets an @ names one of cuda-gdb's address spaces.
std::size_t find_count_mark(std::string_view expression) {
    int depth = 0;
    for (std::size_t at = 0; (at = find_unquoted(expression, "([{@}])", at)) != std::string_view::npos; ++at) {
        if (expression[at] == '@' && depth == 0) return at;
        if (expression[at] != '@') depth += core::contains("([{", expression.substr(at, 1)) ? 1 : -1;
    }
    return std::string_view::npos;
}

std::optional<std::int64_t> evaluate_integer(MiClient& debugger, std::string_view expression) {
    return debugger.evaluate_as<std::int64_t>(fmt::format("(long)({})", expression));
}

}  // namespace

std::string without_qualifiers(std::string_view type) {
    static constexpr auto dropped = std::to_array<std::string_view>({"const", "volatile", "struct", "class", "&", ""});
    std::vector<std::string_view> words = core::split(type, ' ');
    std::erase_if(words,
                  [](std::string_view word) { return word.starts_with('@') || std::ranges::count(dropped, word) > 0; });
    return core::join(words, " ");
}

std::string type_of(MiClient& debugger, std::string_view expression) {
    const Reply reply = debugger.try_console(fmt::format("ptype/mt {}", expression));
    std::string_view text = core::trim(reply.output);
    if (reply.error || !text.starts_with("type = ")) return "";
    text.remove_prefix(std::string_view("type = ").size());
    if (text.find('{') == std::string_view::npos) return std::string(text);
    const auto name = text.substr(0, std::min({text.find(" {"), text.find(" : "), text.find(" [with ")}));
    return fmt::format("{}{}", name, text.substr(text.rfind('}') + 1));
}

std::optional<Span> counted_span(MiClient& debugger, std::string_view expression) {
    const std::size_t mark = find_count_mark(expression);
    if (mark == std::string_view::npos || find_count_mark(expression.substr(mark + 1)) != std::string_view::npos)
        return std::nullopt;
    const auto count = evaluate_integer(debugger, expression.substr(mark + 1));
    if (!count || *count <= 0) return std::nullopt;

    // `*pointer@4` and `values[2]@4` start at an element, as in gdb.
    const std::string_view left = core::trim(expression.substr(0, mark));
    if (left.starts_with('*') || left.ends_with(']')) return Span{std::string(left), {*count}};
    if (!core::is_repeatable(left)) {
        const std::string named = debugger.console_for_user(fmt::format("print -- {}", left)).output;
        return Span{fmt::format("{}[0]", core::split_word(named).first), {*count}};
    }
    if (auto container = container_span(debugger, left)) return Span{std::move(container->first), {*count}};
    const bool is_pointer = core::contains(type_of(debugger, left), "*");
    return Span{is_pointer ? fmt::format("({})[0]", left) : std::string(left), {*count}};
}

std::optional<Span> container_span(MiClient& debugger, std::string_view expression) {
    if (!core::is_repeatable(expression)) return std::nullopt;
    Span span{fmt::format("({})", expression), {}};
    const std::string type = without_qualifiers(type_of(debugger, expression));
    if (type.starts_with("std::vector<") && !type.starts_with("std::vector<bool") && type.ends_with('>')) {
        const auto count =
            evaluate_integer(debugger, fmt::format("{0}._M_impl._M_finish - {0}._M_impl._M_start", span.first));
        return count ? std::optional(Span{span.first + "._M_impl._M_start[0]", {*count}}) : std::nullopt;
    }
    if (!type.ends_with(']') || core::contains(type, "*")) return std::nullopt;
    for (const auto length : core::split(std::string_view(type).substr(type.find('[') + 1), '[')) {
        span.shape.push_back(core::parse_number<std::int64_t>(length.substr(0, length.find(']'))).value_or(0));
        span.first += "[0]";
    }
    return span;
}

std::optional<PlacedSpan> place(MiClient& debugger, core::ProcessId pid, const Span& span, bool is_in_kernel) {
    // "(@shared float *) 0x400"
    const Reply reply = debugger.try_console(fmt::format("output &({})", span.first));
    const std::string_view pointer = bare_value(core::trim(reply.output));
    if (reply.error || !pointer.starts_with("0x")) return std::nullopt;

    const std::string type = without_qualifiers(type_of(debugger, span.first));
    PlacedSpan placed{{.element = core::element_type_named(type),
                       .shape = span.shape,
                       .strides = {},
                       .data = leading_address(pointer)},
                      ""};
    // A struct of the user's may be called `half` or `complex64` too.
    if (core::ElementType& element = placed.array.element;
        element.is_known() &&
        evaluate_integer(debugger, fmt::format("sizeof({})", span.first)) != static_cast<std::int64_t>(element.size))
        element = {type};
    placed.array.make_contiguous();
    if (!placed.array.is_plausible()) return std::nullopt;
    const std::string space = core::word_after(reply.output, "@");
    if (is_in_kernel) {
        placed.gpu_space = space.empty() || space == "managed" ? "generic" : space;
    } else if (is_on_gpu(pid, placed.array.data)) {
        placed.gpu_space = "global";
    }
    if (!placed.gpu_space.empty()) placed.array.device = "cuda";
    return placed;
}

}  // namespace pycudadbg::gdb
