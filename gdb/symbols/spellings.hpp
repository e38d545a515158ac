#pragma once

#include <set>
#include <span>
#include <string>

#include "core/binary/library.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::gdb {

// A breakpoint's function as a symbol table has it: with no signature, and no :: in front.
std::string plain_function_name(const Location& location);

// What to call a breakpoint's file, so that the debugger finds it in these libraries or on the GPU. Some of the places
// that it then finds may be in a namesake: see is_in_namesake().
std::set<std::string> source_spellings(const Location& location, std::span<const core::LibraryPointer> libraries,
                                       bool has_gpu_code);

}  // namespace pycudadbg::gdb
