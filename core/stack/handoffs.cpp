#include "core/stack/handoffs.hpp"

#include <algorithm>
#include <array>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

bool starts_backward_pass(std::string_view function, std::string_view file) {
    return contains(file, "/torch/autograd/") && (function.ends_with("backward") || function == "grad");
}

}  // namespace

KernelLaunch launch_in_progress(std::span<const Frame> native, std::string_view kernel) {
    static constexpr auto launch_calls =
        std::to_array<std::string_view>({"LaunchKernel", "LaunchCooperativeKernel", "GraphLaunch"});
    auto launch = KernelLaunch::none;
    for (const Frame& frame : native) {
        if (launch != KernelLaunch::none && frame.function == kernel) return KernelLaunch::of_this_kernel;
        if (contains_any(frame.function, launch_calls) || is_launch_stub(frame.function)) {
            launch = KernelLaunch::of_some_kernel;
        }
    }
    return launch;
}

bool is_waiting_for_gpu(std::span<const Frame> native) {
    static constexpr auto waits = std::to_array<std::string_view>({"Synchronize", "Memcpy", "MemFree", "cudaFree"});
    return std::ranges::any_of(native, [](const Frame& frame) {
        return frame.function.starts_with("cu") && contains_any(frame.function, waits);
    });
}

bool is_in_drivers_fork(const MachineStack& machine) {
    static constexpr auto forkers = std::to_array<std::string_view>({"libc.so", "libc-2.", "libpthread"});
    static constexpr auto driver = std::to_array<std::string_view>({"libcuda.so", "libcudadebugger.so"});
    for (const MachineFrame& frame : machine.frames) {
        if (!frame.library) break;
        const std::string name = frame.library->path().filename();
        if (!frame.library->is_runtime() && !starts_with_any(name, forkers)) return starts_with_any(name, driver);
    }
    return false;
}

bool is_idle_library_thread(const Stack& stack) {
    static constexpr auto sleeps =
        std::to_array<std::string_view>({"sem_", "poll", "select", "sleep", "accept", "recv", "read", "syscall"});
    static constexpr auto sleepers = std::to_array<std::string_view>({"libc.so", "libc-2.", "libpthread", "libgomp"});
    const auto is_at_work = [](const Frame& frame) {
        return frame.user || frame.library_path.filename() == "libpycudadbg-cuda.so";
    };
    if (std::ranges::any_of(stack.frames, is_at_work) || is_waiting_for_gpu(stack.frames)) return false;
    for (const Frame& frame : stack.frames) {
        const std::string library = frame.library_path.filename();
        if (!starts_with_any(library, sleepers)) break;
        if (contains(frame.function, "lock") && !contains(frame.function, "clock")) break;
        if (library.starts_with("libgomp") ||
            (contains_any(frame.function, sleeps) && !contains(frame.function, "thread")) ||
            contains(frame.function, "pthread_cond_"))
            return true;
    }
    return false;
}

bool is_autograd_worker(std::span<const Frame> native) {
    return std::ranges::any_of(native, [](const Frame& frame) {
        return frame.function.starts_with("torch::autograd::") && frame.function.ends_with("thread_init");
    });
}

bool is_waiting_for_autograd(const PythonStack& stack) {
    if (stack.loops.empty()) return false;
    const PythonFrame& innermost = stack.loops.front().frames.front();
    return starts_backward_pass(innermost.function, innermost.file);
}

bool is_waiting_for_autograd(const Stack& stack) {
    const auto innermost = std::ranges::find(stack.frames, Language::python, &Frame::language);
    return innermost != stack.frames.end() && starts_backward_pass(innermost->function, innermost->file.native());
}

bool is_launch_stub(std::string_view function) { return contains(function, "__device_stub_"); }

}  // namespace pycudadbg::core
