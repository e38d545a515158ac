#pragma once

#include <string_view>

#include "core/stack/user_code.hpp"

namespace pycudadbg::gdb {

// Whether the project has a Python function of this name, or a built library that has one outside any namespace.
// Neither need be loaded.
bool project_defines(const core::UserCode& user_code, std::string_view function);

}  // namespace pycudadbg::gdb
