#include "core/replay/capture.hpp"

#include "cli/commands/commands.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::cli {
namespace {

core::LaunchSelector selector_of(const CaptureOptions& options, const core::Path& folder) {
    core::LaunchSelector selector = options.selector;
    if (options.from.empty()) return selector;
    const core::SourceLine place = gdb::parse_line(options.from, "--from", folder);
    selector.file = place.file;
    selector.line = place.line;
    return selector;
}

}  // namespace

int execute(const CaptureOptions& options) {
    Output output;
    return output.run_program(options.json, [&] {
        core::WrapperOptions program = wrapper_options(options);
        const core::CaptureOptions capturing{selector_of(options, program.launch.folder),
                                             core::resolved(core::Path(options.out) / "_").parent_path()};
        const core::ExitStatus status = core::capture_launch(
            std::move(program), capturing, [&](const core::ReplayEvent& event) { output.show(gdb::as_event(event)); });
        return status.code == 0 && output.has_shown_error() ? core::ExitStatus{own_failure_status} : status;
    });
}

}  // namespace pycudadbg::cli
