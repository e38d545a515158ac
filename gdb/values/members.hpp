#pragma once

#include <vector>

#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

struct Member {
    std::string name;
    std::string path;  // An expression for it.
};

// Of a struct, class or union in the frame that the debugger has selected, with those of its bases and of its anonymous
// members. Nothing if it is not one, or a pretty-printer stands for it. `expression` must have no side effects.
std::optional<std::vector<Member>> members_of_struct(MiClient& debugger, const std::string& expression);

}  // namespace pycudadbg::gdb
