#pragma once

#include "core/build/shims.hpp"
#include "core/process/child.hpp"

namespace pycudadbg::core {

// By what the tools said, or, as that may be in any language, by the room that is left.
bool has_run_out_of_disk(std::string_view messages, const Path& folder);

// Shows the compiler's error, or else the end of the log, and returns the finding that follows it.
Finding explain_failed_build(ExitStatus status, Shims& shims, const Path& log, const BuildListener& listener);

}  // namespace pycudadbg::core
