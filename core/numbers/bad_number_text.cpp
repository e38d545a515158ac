#include <fmt/core.h>

#include <algorithm>

#include "core/cuda/blame_text.hpp"
#include "core/numbers/bad_number.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

std::string count_specials(std::uint64_t count, bool are_nans) {
    const char* noun = are_nans ? (count == 1 ? "NaN" : "NaNs") : (count == 1 ? "infinity" : "infinities");
    return fmt::format("{} {}", with_commas(count), noun);
}

std::string describe_index(std::uint64_t index, std::vector<std::int64_t> shape) {
    for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
        const auto whole = static_cast<std::uint64_t>(std::max<std::int64_t>(*size, 1));
        *size = static_cast<std::int64_t>(index % whole);
        index /= whole;
    }
    return fmt::format("[{}]", join(shape, ", "));
}

// An optimiser's operation has hundreds. Those that are special come first.
std::string describe_inputs(const Birth& birth) {
    constexpr std::size_t most_shown = 12;
    std::vector<TensorSummary> inputs = birth.inputs;
    if (inputs.empty()) return {};
    if (inputs.size() > most_shown)
        std::ranges::stable_partition(inputs,
                                      [](const TensorSummary& each) { return each.nans + each.infinities > 0; });
    std::string text = "Its inputs:\n";
    for (const TensorSummary& input : std::span(inputs).first(std::min(inputs.size(), most_shown))) {
        const std::string values = describe_values(input);
        text += fmt::format("  {:<4}{}{}{}\n", fmt::format("{}.", input.argument), describe_type(input),
                            values.empty() ? "" : ": ", values);
    }
    return text + (inputs.size() > most_shown ? fmt::format("  ... and {} more\n", inputs.size() - most_shown) : "");
}

std::string describe_infinity(const Birth& birth, const TextStyle& style) {
    const char* verb = birth.way == Birth::Way::made    ? "was made by"
                       : birth.way == Birth::Way::given ? "was given as a number to"
                                                        : "came from another rank, through";
    const bool is_made = birth.way == Birth::Way::made;
    return fmt::format("\nAn infinity in its inputs {} {}.\n{}{}{}{}", verb,
                       style.paint(TextStyle::Ink::bold, printable(birth.place.name)),
                       is_made ? describe_output(birth) : "",
                       format_stack(birth.place.stack, std::nullopt, false, style), describe_place(birth.place, style),
                       is_made ? describe_inputs(birth) : "");
}

// Its own stack, unless that has the same line of the user's as where the thread has stopped.
std::string describe_origin(const Birth& birth, const Stack& stopped, const TextStyle& style) {
    const Frame own = users_frame(birth.place.stack);
    const auto line = std::ranges::find_if(
        stopped.frames, [](const Frame& frame) { return frame.user && frame.language == Language::python; });
    if (line != stopped.frames.end() && line->file == own.file && line->line == own.line) return {};
    return "It has come from here:\n" + format_stack(birth.place.stack, std::nullopt, false, style);
}

}  // namespace

bool BadNumber::was_received() const {
    return !infinities.empty() &&
           std::ranges::all_of(infinities, [](const Birth& each) { return each.way == Birth::Way::received; });
}

std::string headline_of(const Birth& birth) {
    return fmt::format("{} made by {}", birth.is_nan ? "NaN" : "Infinity", birth.place.name);
}

std::string describe_type(const TensorSummary& tensor) {
    return fmt::format("{}[{}]", printable(tensor.dtype), join(tensor.shape, ", "));
}

std::string describe_as_output(const TensorSummary& tensor) {
    return fmt::format("Its {}, {}", tensor.argument == 0 ? "result" : fmt::format("argument {}", tensor.argument),
                       describe_type(tensor));
}

std::string describe_values(const TensorSummary& tensor) {
    std::vector<std::string> parts;
    if (tensor.nans > 0) parts.push_back(count_specials(tensor.nans, true));
    if (tensor.infinities > 0) parts.push_back(count_specials(tensor.infinities, false));
    if (!tensor.least.empty()) {
        const char* lead = !parts.empty()                                            ? "and otherwise "
                           : tensor.shape.empty() || tensor.least != tensor.greatest ? ""
                                                                                     : "all ";
        parts.push_back(lead + printable(tensor.least == tensor.greatest
                                             ? tensor.least
                                             : fmt::format("from {} to {}", tensor.least, tensor.greatest)));
    }
    return join(parts, ", ");
}

std::string describe_output(const Birth& birth) {
    const TensorSummary& output = birth.output;
    std::string text =
        fmt::format("{} on {}, {} {}", describe_as_output(output), printable(output.device),
                    output.argument == 0 ? "has" : "now has", count_specials(birth.count(), birth.is_nan));
    if (!output.shape.empty())
        text += fmt::format(", {}at {}", birth.count() == 1 ? "" : "the first ",
                            describe_index(birth.first_index, output.shape));
    if (birth.least_made < birth.count())
        text += fmt::format(". It made at least {} of them; others may be older", with_commas(birth.least_made));
    return text + ".\n";
}

std::string describe_place(const OperationPlace& place, const TextStyle& style) {
    const std::string line = users_line(place.stack, style);
    std::string text;
    if (place.number != 0 && !line.empty())
        text = fmt::format("It was the {} {} from {}{}", ordinal(place.number),
                           place.is_kernel ? "launch of this kernel" : "call of this operation", line,
                           place.graph ? " in its graph" : "");
    if (!place.module.empty())
        text += (text.empty() ? "It was in module " : ", in module ") +
                style.paint(TextStyle::Ink::bold, printable(place.module));
    return (text.empty() ? "" : text + ".\n") + (place.graph ? describe_replay(*place.graph, style) : "");
}

std::string describe_causes(const BadNumber& bad, const TextStyle& style) {
    std::string text = describe_place(bad.birth.place, style) + describe_inputs(bad.birth);
    if (bad.has_outlasted_scaling)
        text += "GradScaler has brought its scale down to 1 or less, and this still happens.\n";
    for (const Birth& infinity : bad.infinities) text += describe_infinity(infinity, style);
    return text;
}

std::string describe_next_steps(const BadNumber& bad) {
    std::string text;
    if (!bad.conditions.empty()) {
        text = "To stop in the thread that stores it, give this to `run` or to `replay --build`:";
        for (const std::string& condition : bad.conditions) text += " -b " + printable(shell_quote(condition));
        text += '\n';
    }
    if (bad.capture_command.empty()) return text;
    return text + fmt::format("To replay {} alone: {}\n",
                              bad.launches > 1 ? fmt::format("the last of its {} kernels", bad.launches) : "it",
                              printable(bad.capture_command));
}

std::string explain_stop(const BadNumber& bad, const Stack& stopped, const TextStyle& style) {
    return describe_origin(bad.birth, stopped, style) + describe_causes(bad, style) + describe_next_steps(bad);
}

}  // namespace pycudadbg::core
