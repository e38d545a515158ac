// The symbols of the kernels behind the driver's handles.
#pragma once

#include "runtime/cuda/intern_pool.hpp"

namespace pycudadbg::runtime {

// The handle is a CUfunction or a CUkernel. None if its name is not known.
InternId kernel_name(std::uint64_t handle);

void learn_kernel_name(std::uint64_t handle, InternId name);

// After something is unloaded, a handle may come to mean another kernel.
void doubt_kernel_names();

// A key that is void after that.
InternKey key_for_handle(InternKey::Of kind, std::uint64_t handle);

// By its name: whether it may wait for other ranks.
bool is_collective(InternId kernel);

}  // namespace pycudadbg::runtime
