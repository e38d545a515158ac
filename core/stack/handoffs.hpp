// Work that one thread hands to another, recognised from their frames.
#pragma once

#include <span>
#include <string_view>

#include "core/binary/unwinder.hpp"
#include "core/python/frames.hpp"
#include "core/stack/stack.hpp"

namespace pycudadbg::core {

enum class KernelLaunch { none, of_some_kernel, of_this_kernel };

// Whether the thread is inside a kernel launch.
KernelLaunch launch_in_progress(std::span<const Frame> native, std::string_view kernel);

// Whether it is in a CUDA call that waits for kernels to end.
bool is_waiting_for_gpu(std::span<const Frame> native);

// Whether the GPU's driver called the fork() that this thread is still in. Under cuda-gdb it starts a helper that way.
bool is_in_drivers_fork(const MachineStack& machine);

// Whether it is a library's own, and sleeps until it has work.
bool is_idle_library_thread(const Stack& stack);

bool is_autograd_worker(std::span<const Frame> native);
bool is_waiting_for_autograd(const PythonStack& stack);
bool is_waiting_for_autograd(const Stack& stack);

// The host function that nvcc writes for a kernel is in the user's file, but is not the user's code.
bool is_launch_stub(std::string_view function);

}  // namespace pycudadbg::core
