// How NVIDIA's tools spell a kernel's files and threads.
#pragma once

#include <array>
#include <string>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// A Triton kernel's debug form has this before its paths, so that a breakpoint need not be in the optimised form too.
inline constexpr std::string_view debug_form_prefix = "/<debug>";

using GpuIndex = std::array<int, 3>;

// "(3,0,0)"
GpuIndex parse_gpu_index(std::string_view text);

// nvcc writes a path into a kernel's line table with its C escapes, and then takes the last
// backslash of the file's name for a separator: 核.cu becomes \346\240/270.cu.
std::string device_spelling(const Path& path);
Path from_device_spelling(std::string_view spelling);

// nvcc puts what is static or unnamed into a namespace whose name it makes from the file that it was given.
std::string without_files_namespace(std::string name);
// The same for a symbol, demangled.
std::string name_in_any_build(const std::string& symbol);

// The compiler numbers its literals, so the same symbol can be another in the next build.
bool is_literals_symbol(std::string_view symbol);

}  // namespace pycudadbg::core
