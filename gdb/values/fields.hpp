#pragma once

#include <vector>

#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

// The fields of a struct, class or union in the frame that the debugger has selected, with those of its bases and of
// its anonymous members. `expression` must have no side effects.
//
// Nothing if it is not one, or if a pretty-printer stands for it or for a base. Nor if two have one name, as gdb's
// casts to a base can be wrong where that has a virtual one.
std::optional<std::vector<std::string>> field_names(MiClient& debugger, const std::string& expression);

}  // namespace pycudadbg::gdb
