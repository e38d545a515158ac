#pragma once

#include "core/build/compiler_files.hpp"

namespace pycudadbg::core {

// Does the work of a compiler, linker or strip tool so that debug info survives, and returns the exit
// status. It never breaks a build that works without it: in any doubt it runs the command as it is.
int run_shim(const Path& tool, const Words& arguments);

}  // namespace pycudadbg::core
