// How TextOutput shows what `catch` has found.

#include <fmt/core.h>

#include <algorithm>

#include "cli/render/text_output.hpp"
#include "core/cuda/blame_text.hpp"
#include "core/cuda/gpu_signals.hpp"
#include "core/numbers/bad_number.hpp"
#include "core/process/ranks.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

using IncidentKind = core::Incident::Kind;

// Beyond these, a group of ranks has one line.
constexpr std::size_t groups_with_stacks = 6;

std::string name_of(const core::Incident& incident) {
    switch (incident.kind) {
        case IncidentKind::gpu_fault: return "GPU fault";
        case IncidentKind::hang: return "Hang";
        case IncidentKind::bad_number: return core::printable(core::headline_of(incident.bad_number->birth));
        case IncidentKind::exception: return "Exception";
        case IncidentKind::exit: return "Exit";
        default: return core::printable(incident.signal);
    }
}

// "in all_reduce at train.py:88": what the user's innermost line has called.
std::string place_of(const core::Stack& stack, const core::TextStyle& style) {
    if (stack.frames.empty()) return {};
    const auto users = stack.frames.begin() + static_cast<std::ptrdiff_t>(core::first_user_frame(stack));
    const auto called = std::ranges::find(stack.frames.begin(), users, core::Language::python, &core::Frame::language);
    core::Frame frame = *users;
    frame.function = called->function;
    return " in " + core::describe(frame, style);
}

std::string ranks_named(const std::set<int>& ranks) {
    return fmt::format("{} {}", ranks.size() == 1 ? "Rank" : "Ranks", core::describe_ranks(ranks));
}

std::string kernels_of(const core::Incident& incident, const core::TextStyle& style) {
    if (!incident.running_kernels) return {};
    std::vector<std::string> kernels;
    for (const core::RunningKernel& kernel : *incident.running_kernels) {
        const core::Candidate* launch = kernel.launch.proved();
        const std::string line = launch == nullptr ? "" : core::users_line(launch->stack, style);
        kernels.push_back(core::printable(core::short_name_of(kernel.identity)) +
                          (line.empty() ? "" : " from " + line));
    }
    return fmt::format(", with {} running", kernels.empty() ? "no kernel" : core::first_few(kernels));
}

std::string odd_rank_of(const core::JobReport& report) {
    return report.odd_rank ? fmt::format("Rank {} differs from the rest.\n", *report.odd_rank) : "";
}

std::string fate_of(const core::RankGroup& group, const core::TextStyle& style) {
    const core::Incident& incident = *group.first;
    const bool is_one = group.ranks.size() == 1;
    const auto verb = [&]() -> std::string {
        switch (incident.kind) {
            case IncidentKind::hang: return is_one ? "waits" : "wait";
            case IncidentKind::terminated: return is_one ? "was ended by SIGTERM" : "were ended by SIGTERM";
            case IncidentKind::exit: return core::printable(incident.detail);
            case IncidentKind::bad_number: return incident.bad_number->birth.is_nan ? "made a NaN" : "made an infinity";
            case IncidentKind::exception:
                return "raised " + core::printable(incident.detail.substr(0, incident.detail.find(':')));
            default: return "met a " + name_of(incident);
        }
    };
    return fmt::format("{} {}{}{}", style.paint(core::TextStyle::Ink::bold, ranks_named(group.ranks)), verb(),
                       place_of(incident.stack, style), kernels_of(incident, style));
}

std::string evidence_line(const core::Incident& incident, const core::TextStyle& style) {
    if (incident.evidence.empty()) return {};
    return fmt::format(
        "Evidence: pycudadbg inspect {}\n",
        core::printable(core::shell_quote(core::relative_if_inside(incident.evidence, style.folder).native())));
}

std::string what_happened(const core::Incident& incident, const core::TextStyle& style) {
    const std::string name = name_of(incident);
    std::string text = style.paint(core::TextStyle::Ink::red, name);
    if (!incident.detail.empty()) text += fmt::format(" ({})", core::printable(incident.detail));
    if (incident.process.pid != core::ProcessId{})
        text += incident.process.rank ? fmt::format(" in rank {}, process {} on {}", *incident.process.rank,
                                                    core::number(incident.process.pid), core::printable(incident.host))
                                      : fmt::format(" in process {}", core::number(incident.process.pid));
    const bool is_warps = core::blames_whole_warp(incident.signal) && !incident.blame.is_thread_proved;
    if (incident.gpu) {
        text += fmt::format(", block ({}) {}thread ({})", core::join(incident.gpu->block, ","),
                            is_warps ? "in the warp of " : "", core::join(incident.gpu->thread, ","));
    } else if (is_warps) {
        text +=
            "\nThe thread had ended by the time that the GPU stopped, so its block is not known; `catch --sanitize` "
            "finds it.";
    }
    if (incident.kind == IncidentKind::signal) text += fmt::format(", thread {}", core::number(incident.thread));
    return text;
}

}  // namespace

std::string TextOutput::text(const core::IncidentShown& shown) const {
    const core::Incident& incident = shown.incident;
    if (incident.kind == IncidentKind::terminated && incident.process.rank && shown.is_brief)
        return fate_of({&incident, {*incident.process.rank}}, style_) + ".\n";
    if (const auto& bad = incident.bad_number) {
        return fmt::format("\n{}\n{}{}", what_happened(incident, style_), core::describe_output(bad->birth),
                           core::format_stack(incident.stack, std::nullopt, false, style_)) +
               sources_of(incident.stack) + core::describe_causes(*bad, style_) + evidence_line(incident, style_) +
               core::describe_next_steps(*bad);
    }
    std::string result =
        fmt::format("\n{}\n{}", what_happened(incident, style_), core::describe_access(incident.blame, style_));
    if (const auto& kernels = incident.running_kernels) {
        for (const core::RunningKernel& kernel : *kernels) result += verdict_on(kernel);
        result += kernels->empty() ? "No kernel is running.\n\n" : "\n";
    }
    if ((incident.kind == IncidentKind::hang || incident.kind == IncidentKind::terminated) &&
        !incident.process.threads.empty()) {
        result += text(gdb::SnapshotShown{.process = incident.process, .folds_idle_threads = true});
    } else {
        result += core::format_stack(incident.stack, std::nullopt, false, style_) + sources_of(incident.stack);
    }
    result += core::describe_launch(incident.blame.launch, style_) + core::describe_arguments(incident.blame, style_) +
              candidates_in(incident);
    if (!incident.noticed_at.frames.empty()) {
        result += fmt::format("The program heard of it in {}, which need not be the cause.\n",
                              core::describe(core::users_frame(incident.noticed_at), style_));
    }
    result += evidence_line(incident, style_);
    if (incident.capture_command.empty()) return result;
    return result + fmt::format("To replay it alone: {}\n", core::printable(incident.capture_command));
}

std::string TextOutput::text(const core::RanksCompared& compared) const {
    std::string result = '\n' + odd_rank_of(compared.report);
    for (const core::RankGroup& group : compared.report.groups) result += fate_of(group, style_) + ".\n";
    return result;
}

std::string TextOutput::text(const core::JobReport& report) const {
    std::string result;
    if (report.first_failure != nullptr) {
        result = fmt::format("Rank {} failed first{}.\n{}", *report.first_failure->process.rank,
                             report.spans_hosts ? ", going by each host's clock" : "",
                             text(core::IncidentShown{*report.first_failure}));
    } else {
        result = odd_rank_of(report) + "No rank has recorded a failure of its own.\n";
    }
    for (std::size_t shown = 0; const core::RankGroup& group : report.groups) {
        if (group.first == report.first_failure && group.ranks.size() == 1) continue;
        const bool has_stack = group.first != report.first_failure && ++shown <= groups_with_stacks;
        result += fmt::format("\n{}\n", fate_of(group, style_));
        if (has_stack && group.first->kind == IncidentKind::exception)
            result += fmt::format("  {}\n", core::printable(group.first->detail));
        if (has_stack)
            result += core::format_stack(group.first->stack, std::nullopt, false, style_) +
                      evidence_line(*group.first, style_);
    }
    if (!report.silent_ranks.empty())
        result += fmt::format("\n{} left nothing: ended normally, killed outright, or still running.\n",
                              style_.paint(core::TextStyle::Ink::bold, ranks_named(report.silent_ranks)));
    return result;
}

// The user's innermost line, and their innermost Python line.
std::string TextOutput::sources_of(const core::Stack& stack) const {
    std::string result;
    for (const core::Frame& frame : stack.frames) {
        const bool is_python = frame.language == core::Language::python;
        if (!frame.user || frame.line == 0 || (!is_python && !result.empty())) continue;
        if (core::is_file(frame.file))
            result += fmt::format("{}\n{}", style_.paint(core::TextStyle::Ink::cyan, style_.path(frame.file)),
                                  text(gdb::SourceShown{frame.file, frame.line - 1, frame.line + 1, frame.line}));
        if (is_python) break;
    }
    return result;
}

std::string TextOutput::candidates_in(const core::Incident& incident) const {
    const core::Attribution& launch = incident.blame.launch;
    if (launch.doubt.empty() || launch.candidates.empty() || incident.running_kernels) return {};
    const std::string heading = incident.kind == IncidentKind::hang
                                    ? "These launches have not been seen to end:\n"
                                    : fmt::format("The launch is not proved: {}. The candidates, oldest first:\n",
                                                  core::printable(launch.doubt));
    return heading + core::list_candidates(launch, style_);
}

}  // namespace pycudadbg::cli
