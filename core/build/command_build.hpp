#pragma once

#include <string>
#include <vector>

#include "core/build/events.hpp"
#include "core/process/child.hpp"

namespace pycudadbg::core {

// Runs the user's own build command under the shims, and reports what it made.
ExitStatus build_with_command(Command command, const std::vector<std::string>& only, bool stdout_to_stderr,
                              const BuildListener& listener);

}  // namespace pycudadbg::core
