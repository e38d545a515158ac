#include "cli/background/workers.hpp"
#include "cli/commands/commands.hpp"
#include "core/crash/catcher.hpp"

namespace pycudadbg::cli {
namespace {

core::CatchOptions catch_options(const CatchOptions& options) {
    core::CatchOptions catching{.folder = core::resolved(options.out.empty() ? "pycudadbg-evidence" : options.out),
                                .symbol_files = {options.symbol_files.begin(), options.symbol_files.end()},
                                .invocation = invocation_of(options, options.user_code),
                                .sanitizes = options.sanitize,
                                .records_blocks = options.allocations};
    if (options.hang_seconds > 0) catching.hang_limit = core::from_seconds(options.hang_seconds);
    if (options.nans.is_wanted) catching.nans = nan_options(options.nans, catching.invocation.folder);
    return catching;
}

int catch_in_background(const CatchOptions& options) {
    return start_job(options.background, title_of(options.target), {}, options.json, [&](Switchboard& board) {
        const auto tell = [&](const core::CatchEvent& event) { board.tell(gdb::as_event(event)); };
        return serve_watching(board, wrapper_options(options), [&](const core::WrapperOptions& program) {
            return core::catch_incidents(program, catch_options(options), tell);
        });
    });
}

}  // namespace

int execute(const CatchOptions& options) {
    if (options.background.is_wanted) return catch_in_background(options);
    Output output;
    const auto show = [&](const core::CatchEvent& event) { output.show(gdb::as_event(event)); };
    return output.run_program(
        options.json, [&] { return core::catch_incidents(wrapper_options(options), catch_options(options), show); });
}

}  // namespace pycudadbg::cli
