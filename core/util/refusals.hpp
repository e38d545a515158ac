// The kinds of reason for which a command fails. Each is a `command.failed`, with the kind as its `reason`.
#pragma once

#include "core/util/finding.hpp"

namespace pycudadbg::core {

// For a reason that is none of the others.
RequestError refusal(std::string cause, std::string remedy = {});
RequestError unknown_command(std::string cause);
RequestError bad_arguments(std::string cause, std::string remedy = {});
RequestError bad_expression(std::string cause, std::string remedy = {});
// There is no such frame, thread, breakpoint or the like.
RequestError not_found(std::string cause, std::string remedy = {});
// It is well formed, but not for this frame or this program.
RequestError not_possible(std::string cause, std::string remedy = {});
RequestError not_stopped();
// The value is there, or was, but cannot be had.
RequestError unreadable_value(std::string cause, std::string remedy = {});

}  // namespace pycudadbg::core
