#pragma once

#include <string_view>

#include "core/files.hpp"

namespace pycudadbg::core {

// A file or folder that is installed with the program. Fails with a finding if it is missing.
Path own_file(std::string_view name);

}  // namespace pycudadbg::core
