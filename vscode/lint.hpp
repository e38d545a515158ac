#pragma once

#include "vscode/jsonc.hpp"

namespace pycudadbg::vscode {

// Whether it is the path of an interpreter or a debugger that is not on this machine.
bool names_missing_program(const Json& value, const core::Path& workspace);

// What is broken in a launch.json's Python, C++ and CUDA entries.
std::vector<core::Finding> lint_configurations(const Json& configurations, const core::Path& workspace);

}  // namespace pycudadbg::vscode
