// A kernel that is on the GPU: where its warps are, and what launched it.
#pragma once

#include "core/cuda/attribution.hpp"

namespace pycudadbg::core {

struct WarpGroup {
    Frame place;  // The innermost line of the user's, or else the innermost.
    bool is_at_barrier = false;
    std::size_t count = 0;
};

struct RunningKernel {
    KernelIdentity identity;
    std::vector<WarpGroup> warps;  // In the order of their lines.
    Attribution launch = Attribution::unrecorded();
};

Json running_kernels_json(const std::vector<RunningKernel>& kernels);
// Throws Json::exception if the shape is wrong.
std::vector<RunningKernel> running_kernels_from(const Json& array);

}  // namespace pycudadbg::core
