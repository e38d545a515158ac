#include "cli/commands/commands.hpp"
#include "cli/mcp/server.hpp"

namespace pycudadbg::cli {

int execute(const McpOptions& /*options*/) {
    Output output;
    const auto failure = output.attempt("", mcp::serve);
    if (failure) output.show(*failure);
    return output.finish({{failure ? failure_status : 0}});
}

}  // namespace pycudadbg::cli
