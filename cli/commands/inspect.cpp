#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/debugging.hpp"
#include "core/crash/evidence_folder.hpp"
#include "core/cuda/gpu_core.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

// cuda-gdb cannot open a GPU core that has a fault but no thread.
bool is_all_in_report(const core::KernelFault& fault) { return !fault.signal.empty() && !fault.place; }

// Nothing if there is no more to it than what is shown here.
std::optional<gdb::PostMortem> open_core_file(const core::Path& path, const InspectOptions& options,
                                              Debugging& debugging) {
    const auto report = [&](const core::Finding& finding) { debugging.show(finding); };
    if (core::kind_of_core(path, report) == core::CoreKind::host)
        return gdb::PostMortem{{std::make_shared<core::CoreFile>(path, report), {}}};
    core::KernelFault fault = core::read_gpu_core(path);
    if (!is_all_in_report(fault)) return gdb::PostMortem{{nullptr, path}};
    core::Incident incident = core::with_fault({}, std::move(fault));
    core::UserCode(core::find_project(core::resolved(".")), options.user_code).mark(incident.stack);
    debugging.show(core::IncidentShown{incident});
    return std::nullopt;
}

// Gives the one that most deserves a closer look.
const core::Incident& show_incidents(const core::Path& folder, std::vector<core::Incident>& incidents,
                                     Debugging& debugging) {
    const bool is_one_subfolder = incidents.front().evidence == folder;
    if (const std::size_t earlier = core::keep_latest_run(incidents); earlier > 0)
        debugging.show(
            core::Message{fmt::format("Left out: {} from earlier runs. Name a subfolder to open one.\n", earlier)});
    const core::JobReport job = core::fold_ranks(incidents);
    if (!job.groups.empty() && !is_one_subfolder) {
        debugging.show(job);
        return *job.groups.front().first;
    }
    for (core::Incident& incident : incidents) {
        core::read_threads(incident, [&](const core::Finding& finding) { debugging.show(finding); });
        debugging.show(core::IncidentShown{incident});
    }
    return incidents.front();
}

std::optional<gdb::PostMortem> open_evidence(const core::Path& folder, Debugging& debugging) {
    const auto report = [&](const core::Finding& finding) { debugging.show(finding); };
    auto incidents = core::read_evidence(folder, report);
    const core::Incident& first = show_incidents(folder, incidents, debugging);
    debugging.leave_out_first_stop();
    const core::Path gpu_core = first.evidence / core::gpu_core_name;
    const core::Path file = first.gpu && core::is_file(gpu_core) ? gpu_core : first.evidence / core::host_core_name;
    if (!core::is_file(file)) return std::nullopt;
    try {
        const auto subject = core::kind_of_core(file, report) == core::CoreKind::gpu
                                 ? core::DebugTarget(nullptr, file)
                                 : core::DebugTarget(std::make_shared<core::CoreFile>(file, report), {});
        return gdb::PostMortem{
            subject, first.project,
            std::make_shared<gdb::Evidence>(gdb::Evidence{first, core::read_allocations(first, report)})};
    } catch (const core::Error& failure) {
        report(core::as_warning(failure.finding()));
        return std::nullopt;
    }
}

}  // namespace

int execute(const InspectOptions& options) {
    Debugging debugging(options, {"inspect", "inspect " + core::shell_quote(options.path)});
    return debugging.to_end([&](gdb::JobOptions& job, bool has_prompt) {
        core::Path path = core::resolved(options.path);
        if (path.filename() == core::report_name) path = path.parent_path();
        auto dead = core::is_folder(path) ? open_evidence(path, debugging) : open_core_file(path, options, debugging);
        if (!dead && !options.commands.empty())
            throw core::FatalError(core::error("command.never-ran",
                                               fmt::format("{} holds no thread to run commands on", path.string()),
                                               "the report above is all that there is"));
        if (!dead || (core::is_folder(path) && !has_prompt && options.commands.empty())) return false;
        job.program = std::move(*dead);
        return true;
    });
}

}  // namespace pycudadbg::cli
