#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/debugging.hpp"
#include "core/evidence/evidence_folder.hpp"

namespace pycudadbg::cli {
namespace {

core::Subject open_core_file(const core::Path& path, const core::FindingSink& report) {
    if (core::kind_of_core(path, report) == core::CoreKind::gpu) return {nullptr, path};
    return {std::make_shared<core::CoreFile>(path, report), {}};
}

// Nothing if the reports are all that there is.
std::optional<gdb::PostMortem> open_incident(const core::Incident& incident, const core::FindingSink& report) {
    for (const char* name : {core::gpu_core_name, core::host_core_name}) {
        if (!core::is_file(incident.evidence / name)) continue;
        try {
            return gdb::PostMortem{
                open_core_file(incident.evidence / name, report), incident.project,
                [incident](const core::KernelIdentity& kernel) { return core::attribution_in(incident, kernel); }};
        } catch (const core::Failure& failure) {
            report(core::as_warning(failure.finding()));
        }
    }
    return std::nullopt;
}

}  // namespace

int execute(const InspectOptions& options) {
    Debugging debugging(options);
    const auto report = [&](const core::Finding& finding) { debugging.show(finding); };
    return debugging.to_end([&](gdb::JobOptions& job, bool has_prompt) {
        const core::Path path = core::resolved(options.path);
        if (!core::is_folder(path) && path.filename() != core::report_name) {
            job.program = gdb::PostMortem{open_core_file(path, report)};
            return true;
        }
        const auto incidents = core::read_evidence(core::is_folder(path) ? path : path.parent_path(), report);
        for (const core::Incident& incident : incidents) debugging.show(core::IncidentShown{incident});
        auto dead = open_incident(incidents.front(), report);
        if (!dead && !options.commands.empty()) {
            throw core::Failure(
                core::error("command.never-ran",
                            fmt::format("{} has no core file to run commands on", incidents.front().evidence.string()),
                            "the report is all that was kept"));
        }
        if (!dead || (!has_prompt && options.commands.empty())) return false;
        job.program = std::move(*dead);
        debugging.leave_out_first_stop();
        return true;
    });
}

}  // namespace pycudadbg::cli
