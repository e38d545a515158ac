#pragma once

#include <string>
#include <string_view>

#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

// The debugger shows a half, a bfloat16 or a float8 as the struct that holds its bits. This gives `text`, the value of
// `expression`, with each member whose own type is one of those as a number. `expression` must have no side effects.
std::string with_small_floats(MiClient& debugger, const std::string& expression, std::string_view text);

}  // namespace pycudadbg::gdb
