#pragma once

#include "core/process/environment.hpp"

namespace pycudadbg::vscode::dap {

// Sets what a .env file does: NAME=VALUE lines, with comments, `export`, quotes and ${OTHER}. Throws core::FatalError.
void apply_env_file(const core::Path& file, core::Environment& environment);

}  // namespace pycudadbg::vscode::dap
