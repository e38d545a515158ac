// How TextOutput shows what `catch` has found.

#include <fmt/core.h>

#include <algorithm>

#include "cli/text_output.hpp"
#include "core/text.hpp"

namespace pycudadbg::cli {
namespace {

using IncidentKind = core::Incident::Kind;

std::string what_happened(const core::Incident& incident, const core::TextStyle& style) {
    const std::string name = incident.kind == IncidentKind::signal ? core::printable(incident.signal)
                             : incident.kind == IncidentKind::hang ? "Hang"
                                                                   : "GPU fault";
    std::string text = style.paint(core::TextStyle::Ink::red, name);
    if (!incident.detail.empty()) text += fmt::format(" ({})", core::printable(incident.detail));
    if (incident.process.pid != core::ProcessId{})
        text += incident.rank ? fmt::format(" in rank {}, process {} on {}", *incident.rank,
                                            core::number(incident.process.pid), core::printable(incident.host))
                              : fmt::format(" in process {}", core::number(incident.process.pid));
    // The hardware blames a whole warp. An assert and compute-sanitizer know the thread.
    const bool is_warps = incident.signal.starts_with("CUDA_EXCEPTION") && incident.signal != "CUDA_EXCEPTION_12";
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
    std::string result = fmt::format("\n{}\n", what_happened(incident, style_));
    if (incident.kind == IncidentKind::hang) {
        result += text(gdb::SnapshotShown{incident.process});
    } else {
        result += core::format_stack(incident.stack, std::nullopt, false, style_) + sources_of(incident.stack);
    }
    result += candidates_in(incident);
    if (const auto& frames = incident.noticed_at.frames; !frames.empty()) {
        result += fmt::format("The program heard of it in {}, which need not be the cause.\n",
                              core::describe(frames[core::first_user_frame(incident.noticed_at)], style_));
    }
    if (!incident.evidence.empty())
        result += fmt::format(
            "Evidence: pycudadbg inspect {}\n",
            core::printable(core::shell_quote(core::relative_if_inside(incident.evidence, style_.folder).native())));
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
    const core::Attribution& launch = incident.launch;
    if (launch.doubt.empty() || launch.candidates.empty()) return {};
    std::string result = incident.kind == IncidentKind::hang
                             ? "These launches have not been seen to end:\n"
                             : fmt::format("The launch is not proved: {}. The candidates, oldest first:\n",
                                           core::printable(launch.doubt));
    for (const core::Candidate& candidate : launch.candidates) {
        result += fmt::format("- {}{}\n{}", core::printable(candidate.what),
                              candidate.launches > 1 ? fmt::format(", {} times", candidate.launches) : "",
                              core::format_stack(candidate.stack, std::nullopt, false, style_));
    }
    return result + (launch.candidates_left_out > 0
                         ? fmt::format("... and up to {} later ones\n", launch.candidates_left_out)
                         : "");
}

}  // namespace pycudadbg::cli
