#pragma once

#include "core/cuda/running_kernel.hpp"

namespace pycudadbg::core {

// The kernels that have warps in a GPU core file, and where those are. Their launches are not yet known.
std::vector<RunningKernel> survey_warps(const Path& gpu_core, const UserCode& user_code);

}  // namespace pycudadbg::core
