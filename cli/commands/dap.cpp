#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"
#include "core/process/terminal_loan.hpp"
#include "vscode/dap/server.hpp"

namespace pycudadbg::cli {

int execute(const DapOptions& options) {
    Output output;
    bool is_clean = true;
    const auto failure = output.attempt("", [&] {
        if (!options.terminal_socket.empty()) return core::lend_terminal(options.terminal_socket);
        is_clean =
            vscode::dap::serve([text = TextOutput(-1, true)](const gdb::Event& event) { return text.render(event); });
    });
    if (failure) output.show(*failure);
    return output.finish({{failure || !is_clean ? failure_status : 0}});
}

}  // namespace pycudadbg::cli
