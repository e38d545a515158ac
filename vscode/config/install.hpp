#pragma once

#include <vector>

#include "core/process/environment.hpp"

namespace pycudadbg::vscode {

// Installs our extension in each editor on PATH, or with none there, in the newest of those that an editor has put on
// this machine to work over SSH or in a container. Gives the editors, or throws core::FatalError.
std::vector<core::Path> install_extension(const core::Environment& environment);

}  // namespace pycudadbg::vscode
