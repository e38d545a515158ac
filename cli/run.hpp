#pragma once

#include "cli/options.hpp"

namespace pycudadbg::cli {

// `pycudadbg run`. Returns the exit status.
int run(const RunOptions& options);

}  // namespace pycudadbg::cli
