#pragma once

#include <string_view>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// A file or folder that is installed with the program. Fails with a finding if it is missing.
Path own_file(std::string_view name);

// Whether it is one of those that pycudadbg puts into the program.
inline bool is_runtime_library(const Path& path) { return path.filename().native().starts_with("libpycudadbg-"); }

}  // namespace pycudadbg::core
