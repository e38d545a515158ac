#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/stack/stack.hpp"
#include "gdb/api/events.hpp"
#include "gdb/mi/client.hpp"
#include "gdb/mi/cuda.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::gdb {

struct ThreadIdentity {
    core::OsThreadId id{};
    std::string name;
};

// pthread_self() of the host thread that the debugger has selected.
core::Address selected_pthread(MiClient& debugger);

// The debugger's threads, and which of them it has selected.
class Threads {
public:
    explicit Threads(MiClient& debugger) : debugger_(debugger) {}

    std::vector<ThreadNumber> all();
    std::map<ThreadNumber, ThreadIdentity> identities();
    std::optional<ThreadNumber> find(core::OsThreadId id);

    void select(ThreadNumber thread);
    void try_select(ThreadNumber thread);
    void select(const GpuThread& thread);
    // Nothing if cuda-gdb does not have it.
    std::optional<GpuThread> try_select(const GridThread& wanted);
    std::optional<GpuThread> try_select(const GpuThread& wanted);
    CodePlace selected_place();

    // The thread of the last stop, if that was on the host.
    [[nodiscard]] std::optional<ThreadNumber> reporter() const { return reporter_; }
    void note_reporter(std::optional<ThreadNumber> thread) { reporter_ = thread; }

    // cuda-gdb reports the GPU's stops as those of this host thread. A step into a function on the GPU ends only if
    // that was selected before the GPU thread.
    ThreadNumber gpus_reporter();
    void select_gpus_reporter();
    void note_gpus_reporter(ThreadNumber thread) { gpus_reporter_ = thread; }

    // `request` is what follows `cuda`. Nothing if the focus stayed where it was.
    std::optional<GpuThread> switch_gpu_focus(std::string_view request);

    std::map<int, core::KernelIdentity> running_kernels();
    std::optional<GpuThread> select_kernel(int kernel);

    // Moves the focus to a kernel, if one is running.
    std::optional<GpuThread> select_running_kernel();

    // `gpu` is the thread that a kernel frame belongs to.
    void select(const core::Frame& frame, const std::optional<GpuThread>& gpu);

    // Each of these selects the thread.
    ThreadIdentity identity(ThreadNumber thread);
    processor::Registers registers(ThreadNumber thread);
    core::Address pthread(ThreadNumber thread);
    void jump(ThreadNumber thread, core::Address pc, std::optional<core::Address> stack_pointer = std::nullopt);

private:
    MiClient& debugger_;
    std::optional<ThreadNumber> reporter_;
    std::optional<ThreadNumber> gpus_reporter_;
    std::string register_numbers_;
};

}  // namespace pycudadbg::gdb
