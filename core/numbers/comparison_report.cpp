#include <fmt/core.h>

#include <cmath>

#include "core/numbers/comparison.hpp"
#include "core/stack/merge.hpp"
#include "core/stack/stack_json.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

NLOHMANN_JSON_SERIALIZE_ENUM(Difference::Kind, {{Difference::Kind::output, "output"},
                                                {Difference::Kind::tolerance, "tolerance"},
                                                {Difference::Kind::rewritten, "rewritten"},
                                                {Difference::Kind::input, "input"},
                                                {Difference::Kind::leftovers, "leftovers"},
                                                {Difference::Kind::sequence, "sequence"}})

namespace {

const OperationPlace& first_place_in(const Difference& difference) {
    return difference.places[0] ? *difference.places[0] : *difference.places[1];
}

const char* explain(Difference::Kind kind) {
    switch (kind) {
        case Difference::Kind::output: return "The tensors that it reads agree, and its output does not.";
        case Difference::Kind::tolerance:
            return "Its output is the first beyond the tolerance. Its inputs are not identical.";
        case Difference::Kind::rewritten:
            return "The runs compute one tensor in different ways, with different results.";
        case Difference::Kind::input:
            return "Its inputs differ, though no result before it does. So they came from what is not recorded.";
        case Difference::Kind::leftovers:
            return "What it wrote into differed already, so it may only have left some of that.";
        default: return "They go on with different operations, and what follows differs.";
    }
}

std::string describe_size(const Difference& difference) {
    const auto [absolute, relative] = difference.distance;
    const std::string what = describe_as_output(difference.outputs[0]) + ",";
    if (!std::isfinite(relative) || relative == 0)
        return what + " differs by an amount that its summary does not show.\n";
    return fmt::format("{} differs by about {:.2g} in norm, or {:.2g} of its own.\n", what, absolute, relative);
}

std::string describe_run(const Difference& difference, std::size_t run, const Comparison& comparison,
                         const TextStyle& style) {
    const std::string file = style.paint(TextStyle::Ink::cyan, style.path(comparison.files[run]));
    const auto& place = difference.places[run];
    if (!place) return fmt::format("In {} the thread has ended.\n", file);
    const std::string values = describe_values(difference.outputs[run]);
    return fmt::format("In {}, {}{}{}\n{}{}", file, printable(place->name), values.empty() ? ":" : " gave ",
                       values.empty() ? "" : values + ":", format_stack(place->stack, std::nullopt, false, style),
                       describe_place(*place, style));
}

std::string name_and_line(const OperationPlace& place, const TextStyle& style) {
    const std::string line = users_line(place.stack, style);
    return printable(place.name) + (line.empty() ? "" : " at " + line);
}

std::string describe_asides(const Comparison& comparison, const TextStyle& style) {
    std::string text;
    const bool have_parted = comparison.difference && comparison.difference->kind == Difference::Kind::sequence;
    if (const auto& detour = comparison.first_detour; detour && !have_parted)
        text = fmt::format("{} operation{} no counterpart. The runs first part at {} and {}, and then meet again.\n",
                           with_commas(comparison.unmatched), comparison.unmatched == 1 ? " has" : "s have",
                           name_and_line(*detour->places[0], style), name_and_line(*detour->places[1], style));
    if (const auto& earlier = comparison.earlier)
        text += fmt::format("Results differ before that, from {} on, but only where the inputs do.\n",
                            name_and_line(first_place_in(*earlier), style));
    return text;
}

}  // namespace

std::string describe(const Comparison& comparison, const TextStyle& style) {
    if (!comparison.difference)
        return fmt::format("The runs agree{}, in {} operation{}.\n{}",
                           comparison.tolerance > 0 ? fmt::format(" within {}", comparison.tolerance) : "",
                           with_commas(comparison.compared), comparison.compared == 1 ? "" : "s",
                           describe_asides(comparison, style));
    const Difference& difference = *comparison.difference;
    const bool has_outputs = difference.kind != Difference::Kind::sequence;
    return fmt::format("{}{}\n{}\n{}\n{}\n{}{}",
                       style.paint(TextStyle::Ink::red,
                                   has_outputs ? "First difference, at " + printable(first_place_in(difference).name)
                                               : "The runs part"),
                       difference.rank ? fmt::format(", in rank {}", *difference.rank) : "", explain(difference.kind),
                       has_outputs ? describe_size(difference) : "", describe_run(difference, 0, comparison, style),
                       describe_run(difference, 1, comparison, style), describe_asides(comparison, style));
}

Json difference_record(const Difference& difference, const Comparison& comparison) {
    Json record = {{"type", "stop"}, {"reason", "difference"}, {"kind", difference.kind}};
    if (difference.rank) record["rank"] = *difference.rank;
    record = with_frames(with_place(std::move(record), first_place_in(difference)), first_place_in(difference).stack);
    const bool has_outputs = difference.kind != Difference::Kind::sequence;
    if (has_outputs && std::isfinite(difference.distance.relative) && difference.distance.relative != 0)
        record.update(
            {{"distance", difference.distance.absolute}, {"relative_distance", difference.distance.relative}});
    for (std::size_t run = 0; run < comparison.files.size(); ++run) {
        Json entry = {{"file", comparison.files[run].native()}};
        if (const auto& place = difference.places[run])
            entry = with_frames(with_place(std::move(entry), *place), place->stack);
        if (has_outputs) entry["output"] = tensor_json(difference.outputs[run]);
        record["runs"].push_back(std::move(entry));
    }
    return record;
}

Json comparison_record(const Comparison& comparison) {
    Json record = {{"type", "comparison"},
                   {"same", !comparison.difference},
                   {"compared", comparison.compared},
                   {"unmatched", comparison.unmatched}};
    if (comparison.first_detour) record["detour"] = difference_record(*comparison.first_detour, comparison)["runs"];
    if (comparison.earlier) record["earlier"] = difference_record(*comparison.earlier, comparison)["runs"];
    return record;
}

}  // namespace pycudadbg::core
