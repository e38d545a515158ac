#pragma once

#include <cstdint>
#include <string_view>

#include "core/python/layout.hpp"

namespace pycudadbg::core {

// The source line of the instruction at this index, in 2-byte units. 0 if it has none.
int python_line(PythonLayout::Lines format, std::string_view table, int first_line, std::int64_t instruction);

}  // namespace pycudadbg::core
