#include <fmt/core.h>

#include <csignal>

#include "cli/commands/commands.hpp"
#include "cli/commands/debugging.hpp"
#include "core/launch/wrapped_program.hpp"
#include "core/process/proc.hpp"
#include "core/process/ranks.hpp"
#include "core/ptrace/diagnosis.hpp"

namespace pycudadbg::cli {
namespace {

// Holds the first Python before its first line, until some other debugger is tracing it.
core::ExitStatus run_for_another_debugger(const RunOptions& options, Output& output) {
    core::require_launchable();
    std::optional<core::RuntimeReport> held;
    bool has_chosen = false;
    const auto on_report = [&](core::RuntimeReport report) {
        if (report.is<protocol::PythonStarted>() && !std::exchange(has_chosen, true)) {
            report.answer(protocol::Answer::admit_anyone);
        } else if (report.is<protocol::OpenToDebuggers>()) {
            output.show(gdb::Waiting{held.emplace(std::move(report)).pid});
        }
    };
    core::WrappedProgram program({.launch = launch_options(options, options.json), .own_process_group = false},
                                 on_report, [&](const core::Finding& finding) { output.show(finding); });
    program.launch().inject(core::RuntimePart::debugging);
    program.launch().use_debug_build(output.build_listener());
    // Nothing tells a parent that its child has gained a tracer.
    program.wake_every(std::chrono::milliseconds(20));
    return program.run([&](bool /*has_ended*/) {
        const auto tracer = held ? core::tracer_of(held->pid) : std::nullopt;
        const std::string name = tracer ? core::status_field(*tracer, "Name") : "";
        if (!name.empty() && name != "pycudadbg") held.reset();  // That is only `stacks`.
    });
}

}  // namespace

int execute(const RunOptions& options) {
    if (options.wait) {
        Output output;
        return output.run_program(options.json, [&] { return run_for_another_debugger(options, output); });
    }
    const auto describe = [&](gdb::JobOptions& job, bool has_prompt) {
        job.program = launch_options(options, options.json);
        if (!options.ranks.empty()) job.following.ranks = core::parse_ranks(options.ranks);
        job.block_launches = !options.no_blocking;
        job.records_blocks = options.allocations;
        job.filters.cuda_errors = options.breaks_on_cuda_error;
        job.filters.nans = options.nans.is_wanted;
        job.invocation = invocation_of(options, options.user_code);
        job.nans = nan_options(options.nans, job.invocation.folder);
        job.stop_at_start =
            has_prompt && !options.names_a_stop() && !options.breaks_on_cuda_error && !options.nans.is_wanted;
        // In a batch the terminal's keys must reach the program and the rest of a pipeline alike.
        job.own_process_group = has_prompt || !Terminal::exists();
        return true;
    };
    return Debugging(options, title_of(options.target)).to_end(describe);
}

}  // namespace pycudadbg::cli
