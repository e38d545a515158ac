// How TextOutput shows a capture, and the checks of its replay.

#include <fmt/core.h>

#include "cli/render/text_output.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

using LaunchOutcome = core::CapturedLaunch::Outcome;

constexpr std::size_t most_differences_shown = 10;

std::string describe_outcome(const core::CapturedLaunch& launch) {
    if (launch.outcome == LaunchOutcome::faulted)
        return " It faulted with " + core::cuda_result_name(launch.fault) + '.';
    return launch.outcome == LaunchOutcome::unfinished ? " It was not seen to end, so its output is not in the capture."
                                                       : "";
}

std::string describe_difference(const core::BufferDifference& difference, const core::TextStyle& style) {
    const bool is_bytes = difference.type.empty();
    std::string text =
        fmt::format("  {}, at {:#x}{}\n    {} of {} {} differ. The first, {}, was {} and is now {}.",
                    style.paint(core::TextStyle::Ink::bold, core::printable(difference.name)), difference.start.value,
                    difference.allocation ? ": " + core::describe(*difference.allocation, style) : "",
                    core::with_commas(difference.count), core::with_commas(difference.elements),
                    is_bytes ? "bytes" : difference.type + " elements",
                    is_bytes ? fmt::format("byte {}", difference.first) : fmt::format("[{}]", difference.first),
                    difference.first_captured, difference.first_replayed);
    if (difference.largest) text += fmt::format(" The largest difference is {:.6g}.", *difference.largest);
    if (difference.not_finite > 0)
        text += fmt::format(" In {}, one or both are NaN or infinite.", core::with_commas(difference.not_finite));
    return text + '\n';
}

}  // namespace

std::string TextOutput::text(const core::CaptureSaved& saved) const {
    const core::CapturedLaunch& launch = saved.launch;
    const core::Path folder = core::relative_if_inside(saved.folder, style_.folder);
    const bool has_output = launch.outcome == LaunchOutcome::ended;
    return fmt::format("{} {}, with {} of memory.{}\n  To debug it:  {}\n  To check it:  {}\n",
                       style_.paint(core::TextStyle::Ink::green, "Captured"), core::describe(launch, style_),
                       core::describe_size(launch.bytes_saved()), describe_outcome(launch),
                       core::replay_command(folder, launch.can_be_rebuilt(), ""),
                       core::replay_command(folder, launch.can_be_rebuilt(), has_output ? "--check" : "--sanitize"));
}

std::string TextOutput::text(const core::OutputCompared& compared) const {
    const auto& differences = compared.differences;
    if (differences.empty())
        return fmt::format("{} {} compared, bit for bit.\n",
                           style_.paint(core::TextStyle::Ink::green, "The output is the captured output:"),
                           core::describe_size(compared.bytes));
    std::string result = style_.paint(core::TextStyle::Ink::red, "The output differs from the captured output:") + '\n';
    for (const auto& difference : std::span(differences).first(std::min(differences.size(), most_differences_shown)))
        result += describe_difference(difference, style_);
    if (differences.size() > most_differences_shown)
        result +=
            fmt::format("  ... and {} more buffers, which --json lists\n", differences.size() - most_differences_shown);
    return result;
}

std::string TextOutput::text(const core::SanitizerVerdict& verdict) const {
    const char* subject = verdict.tool == "memcheck" ? "bad memory access" : "race in shared memory";
    const std::string heading =
        verdict.problems == 0
            ? style_.paint(core::TextStyle::Ink::green, fmt::format("compute-sanitizer finds no {}.", subject))
            : style_.paint(core::TextStyle::Ink::red, fmt::format("compute-sanitizer finds a {}, {} in all:", subject,
                                                                  core::with_commas(verdict.problems)));
    return heading + '\n' + text(gdb::Message{verdict.report});
}

}  // namespace pycudadbg::cli
