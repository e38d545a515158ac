#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/process/memory.hpp"

namespace pycudadbg::core {

// Unchanged if it is not a C++ symbol.
std::string demangle(std::string_view symbol);

// The type that a std::type_info stands for. Empty if it cannot be read.
std::string type_name_in(const Memory& memory, Address type_info);

// The qualified name alone: no return type, template arguments, parameters or clone suffix.
std::string short_function_name(std::string_view signature);
// The same for a name that may be mangled.
std::string short_symbol_name(std::string_view symbol);

// Of a demangled function. Empty if it has none, or only a name.
std::vector<std::string> parameter_types(std::string_view signature);

// Whether a compiler or Cython wrote it, though it is in the user's file. The name may be mangled.
bool is_generated_function(std::string_view name);

}  // namespace pycudadbg::core
