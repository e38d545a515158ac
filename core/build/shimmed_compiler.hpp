#pragma once

#include <optional>

#include "core/build/debug_flags.hpp"
#include "core/build/shim_settings.hpp"
#include "core/process/environment.hpp"

namespace pycudadbg::core {

struct CompilerCommand {
    Path program;
    Dialect dialect;
    Words arguments;
    Words launcher_words{};  // For `ccache g++`, those up to and with the compiler's name.
};

// Runs the command with debug flags, and if that fails, with its own. Returns the exit status, or
// nothing if the command builds none of the project and has not been run.
std::optional<int> compile_for_debugging(const CompilerCommand& command, const ShimSettings& settings,
                                         const Path& shim_folder);

}  // namespace pycudadbg::core
