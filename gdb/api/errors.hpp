// The errors that many kinds of request can end in.
#pragma once

#include <string_view>

#include "core/util/finding.hpp"

namespace pycudadbg::gdb {

// A request that cannot be met as the program stands.
core::RequestError refusal(std::string cause, std::string remedy = {});
// Why Python cannot be stopped, stepped or run in a process with no agent.
core::RequestError python_is_not_controlled(std::string_view what);

}  // namespace pycudadbg::gdb
