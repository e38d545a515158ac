// The errors that many kinds of request can end in.
#pragma once

#include <string_view>

#include "core/util/refusals.hpp"

namespace pycudadbg::gdb {

using core::bad_arguments, core::bad_expression, core::not_found, core::not_possible, core::not_stopped, core::refusal,
    core::unreadable_value;

// For an error that the debugger has given.
core::RequestError debuggers_refusal(std::string_view message, std::string remedy = {});
// Why Python cannot be stopped, stepped or run in a process with no agent.
core::RequestError python_is_not_controlled(std::string_view what);

}  // namespace pycudadbg::gdb
