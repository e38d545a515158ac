// What the calling thread's native stack says.
#pragma once

#include "runtime/cuda/notes.hpp"
#include "runtime/processor.hpp"

namespace pycudadbg::runtime {

// The frames in which the CUDA runtime's function would be. Unwinding takes microseconds, so a call from the same
// instruction, at the same depth and under the same Python stack is taken to have the same callers.
NoteId native_callers(const processor::Arguments& arguments, NoteId python_stack);

bool is_autograd_thread();

}  // namespace pycudadbg::runtime
