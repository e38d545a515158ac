#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"
#include "core/util/own_files.hpp"

namespace pycudadbg::cli {

int execute(const CompletionOptions& options) {
    Output output;
    const auto failure = output.attempt("", [&] {
        core::write_all(STDOUT_FILENO, core::read_file(core::own_file("completion/" + options.shell)).value_or(""));
    });
    if (failure) output.show(*failure);
    return failure ? status_after(*failure) : 0;
}

}  // namespace pycudadbg::cli
