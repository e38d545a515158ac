// What the calling thread's native stack says.
#pragma once

#include "runtime/arch/processor.hpp"
#include "runtime/cuda/intern_pool.hpp"

namespace pycudadbg::runtime {

// The frames in which the CUDA runtime's function would be. Unwinding takes microseconds, so a call from the same
// instruction, at the same depth and under the same Python stack is taken to have the same callers.
InternId native_callers(const processor::Arguments& arguments, InternId python_stack);

// The return address of the innermost caller outside the CUDA runtime's own library, or 0.
std::uintptr_t caller_beyond_runtime(const processor::Arguments& arguments);

bool is_autograd_thread();

}  // namespace pycudadbg::runtime
