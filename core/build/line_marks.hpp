// A compiler is given each copied C, C++ or CUDA file with a #line before it that names the original. That makes debug
// info and error messages point at the user's files, for kernels too, where there is no prefix map.
#pragma once

#include <string>
#include <string_view>

#include "core/util/files.hpp"

namespace pycudadbg::core {

std::string quoted_for_compiler(const Path& file);

std::string with_line_mark(const Path& original, std::string_view content);

// Whether it is a source that has the lines of its original, marked or not. One that the build has patched or made anew
// has not, and is its own source.
bool stands_for(const Path& copy, const Path& original);

}  // namespace pycudadbg::core
