#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "core/build/starter.hpp"
#include "core/text.hpp"

namespace pycudadbg::cli {

int execute(const NewOptions& options) {
    Output output;
    if (const auto failure = output.attempt("", [&] { core::write_starter(options.starter, options.folder); })) {
        output.show(*failure);
        return status_after(*failure);
    }
    TextOutput(STDOUT_FILENO)
        .show(core::Message{fmt::format(
            "Wrote a {} project. To build and debug it:\n\n  cd {}\n  pycudadbg run --build -b scale example.py\n",
            options.starter, core::shell_quote(options.folder))});
    return 0;
}

}  // namespace pycudadbg::cli
