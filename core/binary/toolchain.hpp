// Tells what a compiler links into every library, such as its run-time support, from what it was given to compile.
#pragma once

#include <string_view>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// By the source of a compilation unit.
bool is_support_code(const Path& source);

// By the name that a symbol table has for an object.
bool is_support_object(std::string_view name);

// By a function's name, mangled or not.
bool is_support_function(std::string_view symbol);

}  // namespace pycudadbg::core
