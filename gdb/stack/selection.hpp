#pragma once

#include <optional>

#include "core/process/proc.hpp"
#include "gdb/api/events.hpp"
#include "gdb/stack/stacks.hpp"

namespace pycudadbg::gdb {

// The frame that the engine is working in: that of a stop, and then that of each request. Its thread's stack is kept.
class Selection {
public:
    Selection(const core::DebugTarget& target, const ProcessLabel& label, Threads& threads, Stacks& stacks,
              Symbols& symbols)
        : target_(target), threads_(threads), stacks_(stacks), symbols_(symbols) {
        view_.process = label;
        view_.pid = target.shown_pid();
        view_.root = core::root_of(target.live_pid());
        view_.os_thread = core::OsThreadId{core::number(view_.pid)};
    }

    [[nodiscard]] const core::DebugTarget& target() const { return target_; }
    [[nodiscard]] const View& view() const { return view_; }

    // Throws core::RequestError before the program has a stack.
    [[nodiscard]] const core::Frame& frame() const { return view_.frame(); }

    // At each stop. With `gpu`, the debugger's focus must be there.
    void start_at(ThreadNumber thread, const std::optional<GpuThread>& gpu);

    // In the thread that the fault names. If that cannot be selected, `blame` no longer calls the one in focus proved.
    void start_at_fault(ThreadNumber thread, const std::optional<GpuThread>& focus, const core::KernelFault& fault,
                        core::Blame& blame);

    // A kernel runs on for some instructions after a fault, so frame 0 is not where it happened.
    void blame(core::Frame faulting_frame);

    // The kernel and its launch come ahead of the thread's own frames, and have no variables.
    void blame_ended_warp(core::Stack fault);

    void set_rank(std::optional<int> rank) { view_.process.rank = rank; }

    void select(const FrameId& frame);
    void select_frame(std::size_t index) { view_.selected = index; }
    // See request::FindGpuThread.
    void select_gpu_thread(std::optional<GpuThread> from, std::string_view coordinates);
    // A warp that waits at a barrier is at the instruction after it, so it is shown at the place that was found for it.
    std::optional<View> view_of_warp(const GpuThread& thread, const core::Frame& place);

    // Reads the stack again, after something that may have changed it.
    void refresh();

    // Until this is first called, the host frames under a kernel are an outline.
    void make_host_frames_selectable();

    // Selects the frame in the debugger, with its library's debug info loaded.
    void activate();

    // For the debugger, a Python frame is the eval loop that runs it.
    [[nodiscard]] std::optional<core::Frame> debuggers_frame() const;
    // The last that was selected at this stop.
    [[nodiscard]] const std::optional<GpuThread>& gpu_thread() const { return last_gpu_thread_; }

private:
    void select_thread(const ThreadId& thread);
    void show(ThreadNumber thread, const std::optional<GpuThread>& gpu);
    void read_again();
    void show_fault(core::Frame faulting_frame);

    const core::DebugTarget& target_;
    Threads& threads_;
    Stacks& stacks_;
    Symbols& symbols_;
    View view_;
    std::optional<GpuThread> last_gpu_thread_;
    HostFrames under_kernels_ = HostFrames::outline;

    struct Fault {
        GpuThread thread;
        core::Frame frame;
    };
    std::optional<Fault> fault_;  // Of this stop.
    std::optional<std::pair<ThreadNumber, core::Stack>> ended_warp_;
};

}  // namespace pycudadbg::gdb
