// The calling thread's Python stack. No other thread changes that, so it is read without the GIL and with no code run.
#pragma once

#include "runtime/cuda/intern_pool.hpp"

namespace pycudadbg::runtime {

void read_python_with(const cpython::PythonLayout& given);

// None if the thread runs no Python.
InternId python_stack();

// PyTorch runs a backward pass on threads of its own, while the caller of backward() waits. Another thread's frames
// cannot be read safely, but the caller first asks the driver for its device, and leaves its stack then.
void notice_backward_caller();

// None unless this is an autograd thread, and exactly one thread is in backward().
InternId backward_callers_stack();

void forget_backward_callers();

}  // namespace pycudadbg::runtime
