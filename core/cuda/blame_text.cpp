#include "core/cuda/blame_text.hpp"

#include <fmt/core.h>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// A template's arguments can run to pages.
std::string type_to_show(const LaunchArgument& argument) {
    constexpr std::size_t longest_type = 40;
    if (argument.type.empty()) return argument.value.empty() ? fmt::format("{} bytes", argument.size) : "";
    if (argument.type.size() <= longest_type) return printable(argument.type);
    return printable(argument.type.substr(0, longest_type)) + "...";
}

std::string describe_argument(std::size_t number, const LaunchArgument& argument, const TextStyle& style) {
    const std::string type = type_to_show(argument);
    std::string text = fmt::format("  {:<4}{}{}{}", fmt::format("{}.", number), type,
                                   type.empty() || argument.value.empty() ? "" : " = ", printable(argument.value));
    for (const auto& [offset, address, allocation] : argument.pointers) {
        text += argument.value.empty() ? fmt::format("\n{:8}byte {} has {:#x}", "", offset, address.value) : "";
        text += ", " + describe_address(address, allocation, style);
    }
    return text + '\n';
}

}  // namespace

std::string describe_access(const Blame& blame, const TextStyle& style) {
    if (!blame.access) return {};
    const auto& [kind, address, allocation] = *blame.access;
    const char* verb = kind == AccessKind::read ? "read" : kind == AccessKind::write ? "wrote to" : "did an atomic on";
    if (!address) return fmt::format("It {} a bad address; which one is not known.\n", verb);
    return fmt::format("It {} {:#x}{}.\n", verb, address->value,
                       allocation ? ", " + describe_address(*address, *allocation, style) : "");
}

std::string describe_replay(const GraphPlace& place, const TextStyle& style) {
    const std::string which =
        place.first_replay == 0 ? "a replay"
        : place.first_replay == place.last_replay
            ? fmt::format("the {} replay", ordinal(place.first_replay))
            : fmt::format("one of replays {} to {}", with_commas(place.first_replay), with_commas(place.last_replay));
    const std::string node =
        place.node ? fmt::format(" as kernel {} of {}", with_commas(*place.node), with_commas(place.kernels)) : "";
    if (!place.replayed) return fmt::format("It ran{} in {} of its graph.\n", node, which);
    return fmt::format("It ran{} in {} of its graph, from here:\n{}", node, which,
                       format_stack(*place.replayed, std::nullopt, false, style));
}

std::string describe_launch(const Attribution& attribution, const TextStyle& style) {
    const Candidate* launch = attribution.proved();
    if (launch == nullptr) return {};
    const std::string line = users_line(launch->stack, style);
    const std::string module =
        launch->module.empty() ? "" : "in module " + style.paint(TextStyle::Ink::bold, printable(launch->module));
    std::string text;
    if (launch->number) {
        text = fmt::format("It was the {} launch of this kernel from {}{}", ordinal(*launch->number), line,
                           launch->graph ? " into its graph" : "");
    } else if (launch->launches > 1 && !line.empty()) {
        text = fmt::format("It was one of {} launches of this kernel from {}", with_commas(launch->launches), line);
    }
    if (!module.empty()) text += (text.empty() ? "It was launched " : ", ") + module;
    if (const auto& last = launch->last)
        text += fmt::format(". The last of them to run was the {}{}", ordinal(last->number),
                            last->module.empty() ? "" : ", in module " + printable(last->module));
    return (text.empty() ? "" : text + ".\n") + (launch->graph ? describe_replay(*launch->graph, style) : "");
}

std::string describe_arguments(const Blame& blame, const TextStyle& style) {
    const Candidate* launch = blame.launch.proved();
    if (launch == nullptr || launch->arguments.empty()) return {};
    std::string text = "Its arguments:\n";
    for (std::size_t number = 0; const LaunchArgument& argument : launch->arguments)
        text += describe_argument(++number, argument, style);
    return text +
           (blame.lacks_blocks ? "With --no-allocations, tensors are not told apart within PyTorch's memory.\n" : "");
}

std::string list_candidates(const Attribution& attribution, const TextStyle& style) {
    std::string text;
    for (const Candidate& candidate : attribution.candidates) {
        text += fmt::format("- {}{}\n{}", printable(candidate.what),
                            candidate.launches > 1 ? fmt::format(", {} times", candidate.launches) : "",
                            format_stack(candidate.stack, std::nullopt, false, style));
    }
    const std::size_t more = attribution.candidates_left_out;
    return text + (more > 0 ? fmt::format("... and up to {} later ones\n", more) : "");
}

}  // namespace pycudadbg::core
