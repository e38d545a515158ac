#include "cli/commands/commands.hpp"
#include "cli/commands/debugging.hpp"
#include "core/replay/checks.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

int check(const ReplayOptions& options) {
    Output output;
    return output.run_program(options.json, [&] {
        const bool has_passed =
            core::check_replay(core::read_capture(core::resolved(options.path)), launch_options(options, options.json),
                               {options.check, options.sanitize},
                               [&](const core::ReplayEvent& event) { output.show(gdb::as_event(event)); });
        return core::ExitStatus{has_passed ? 0 : failure_status};
    });
}

}  // namespace

int execute(const ReplayOptions& options) {
    if (options.check || options.sanitize) return check(options);
    const auto describe = [&](gdb::JobOptions& job, bool has_prompt) {
        job.replayed = core::read_capture(core::resolved(options.path));
        job.program = launch_options(options, options.json);
        // A launch that faulted has its stop already.
        job.stop_at_start = (has_prompt || !options.commands.empty()) && options.breakpoints.empty() &&
                            job.replayed->launch.outcome != core::CapturedLaunch::Outcome::faulted;
        job.own_process_group = has_prompt || !Terminal::exists();
        return true;
    };
    return Debugging(options, {"replay", "replay " + core::shell_quote(options.path), true}).to_end(describe);
}

}  // namespace pycudadbg::cli
