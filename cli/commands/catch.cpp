#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"
#include "core/crash/catcher.hpp"

namespace pycudadbg::cli {

int execute(const CatchOptions& options) {
    Output output;
    const auto show = [&](const core::CatchEvent& event) { output.show(gdb::as_event(event)); };
    return output.run_program(options.json, [&] {
        core::CatchOptions catching{.folder = core::resolved(options.out.empty() ? "pycudadbg-evidence" : options.out),
                                    .symbol_files = {options.symbol_files.begin(), options.symbol_files.end()},
                                    .sanitizes = options.sanitize,
                                    .records_blocks = options.allocations};
        if (options.hang_seconds > 0)
            catching.hang_limit =
                std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(options.hang_seconds));
        return core::catch_incidents(wrapper_options(options), catching, show);
    });
}

}  // namespace pycudadbg::cli
