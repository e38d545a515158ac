#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"

namespace pycudadbg::cli {

int execute(const TraceOptions& options) {
    Output output;
    const auto show = [&](const core::TraceEvent& event) { output.show(gdb::as_event(event)); };
    return output.run_program(options.json, [&] { return core::trace(wrapper_options(options), options.trace, show); });
}

}  // namespace pycudadbg::cli
