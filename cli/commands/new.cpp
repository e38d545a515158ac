#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"
#include "core/build/starter.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {

int execute(const NewOptions& options) {
    Output output;
    if (const auto failure = output.attempt("", [&] { core::write_starter(options.starter, options.folder); })) {
        output.show(*failure);
        return status_after(*failure);
    }
    const char* next =
        options.starter == "cuda-override"
            ? "cc -shared -fPIC override.c -o override.so\n  pycudadbg trace --override override.so SCRIPT"
        : options.starter == "triton" ? "pycudadbg run -b kernels.py:13 example.py"
                                      : "pycudadbg run --build -b scale example.py";
    TextOutput(STDOUT_FILENO)
        .show(core::Message{fmt::format("Wrote a {} project. To build and try it:\n\n  cd {}\n  {}\n", options.starter,
                                        core::shell_quote(options.folder), next)});
    return 0;
}

}  // namespace pycudadbg::cli
