#pragma once

#include <string>
#include <string_view>

namespace pycudadbg::core {

// Unchanged if it is not a C++ symbol.
std::string demangle(std::string_view symbol);

// The qualified name alone: no return type, template arguments, parameters or clone suffix.
std::string short_function_name(std::string_view signature);

}  // namespace pycudadbg::core
