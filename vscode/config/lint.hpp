#pragma once

#include "vscode/config/jsonc.hpp"

namespace pycudadbg::vscode {

// Whether it holds a path into pycudadbg's own files, or names an interpreter or a debugger that is not here.
bool is_for_another_machine(const Json& value, const core::Path& workspace);

// What is broken in a launch.json's Python, C++ and CUDA entries.
std::vector<core::Finding> lint_configurations(const Json& configurations, const core::Path& workspace);

}  // namespace pycudadbg::vscode
