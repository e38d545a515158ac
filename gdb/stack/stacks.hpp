#pragma once

#include <memory>
#include <optional>

#include "core/binary/unwinder.hpp"
#include "core/jit/jit_notes.hpp"
#include "core/python/frames.hpp"
#include "core/python/sources.hpp"
#include "core/stack/frame_namer.hpp"
#include "core/stack/merge.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/api/options.hpp"
#include "gdb/mi/threads.hpp"
#include "gdb/symbols/symbols.hpp"

namespace pycudadbg::gdb {

// What keeps a thread in its launch until the kernel has ended.
enum class Blocking { none, by_driver, by_interposer };

// Before the debugger lists a host frame it reads all of that frame's compilation unit, which can take seconds. An
// outline is made without it, and so has no frame that can be selected in it.
enum class HostFrames { outline, selectable };

// Reads the mixed stacks of a stopped process. Reading changes what the debugger has selected.
class Stacks {
public:
    Stacks(MiClient& debugger, Threads& threads, Symbols& symbols, core::Libraries& libraries,
           const core::UserCode& user_code, const core::DebugTarget& target, Blocking blocking,
           const std::unique_ptr<core::CallLogReader>& call_log, core::PythonSources& sources, core::JitNotes& jit)
        : debugger_(debugger),
          threads_(threads),
          symbols_(symbols),
          libraries_(libraries),
          user_code_(user_code),
          target_(target),
          blocking_(blocking),
          call_log_(call_log),
          sources_(sources),
          jit_(jit) {}

    // The reason, if Python's frames cannot be read.
    std::optional<core::Finding> find_python();

    [[nodiscard]] const std::optional<core::PythonRuntime>& python() const { return python_; }
    [[nodiscard]] std::size_t count_python_threads() const { return snapshot().python_threads.size(); }

    // The agent holds this thread, and can reach its Python frames, and those of the traceback.
    void hold(ThreadNumber thread, core::Traceback traceback);
    void release() { held_thread_.reset(); }
    [[nodiscard]] const core::Traceback& held_traceback() const { return traceback_; }
    [[nodiscard]] std::optional<ThreadNumber> held_thread() const { return held_thread_; }

    // Good until the process moves. One serves many threads, so that Python's list of them is walked once.
    struct Snapshot {
        std::shared_ptr<const core::Memory> memory;
        core::ThreadStates python_threads;
        std::unique_ptr<core::FrameNamer> outliner;  // Null if frames are to be selectable.
    };
    [[nodiscard]] Snapshot snapshot(HostFrames frames = HostFrames::selectable) const;

    core::Stack of(ThreadNumber thread) { return of(thread, snapshot()); }
    core::Stack of(ThreadNumber thread, const Snapshot& now);

    // For the Python frames that have no plain file.
    void add_sources(core::Stack& stack);

    // The native frame that runs the thread's innermost Python frame.
    struct EvalLoopFrame : core::MachineFrame {
        // It waits for the kernel or an extension. Such a call may run any Python code, so its return may too.
        bool is_in_open_call = false;
    };
    std::optional<EvalLoopFrame> innermost_eval_loop(ThreadNumber thread, const Snapshot& now);

    // The debugger's focus must be on a kernel, and is left on the host.
    core::Stack of_kernel(HostFrames frames);

    [[nodiscard]] core::JitNotes& jit_notes() const { return jit_; }
    // With the focus on a kernel that has this address. None unless its launch is proved.
    std::vector<core::LaunchArgument> arguments_of_kernel(core::Address pc);

    // A launch that has been found already, from more than the debugger says of its kernel.
    struct KnownKernel {
        core::KernelIdentity identity;
        core::Attribution launch;
    };
    void consult(KnownKernel kernel) { known_kernel_ = std::move(kernel); }
    void on_resume();
    void use_sources_kept_in(core::Path evidence) { evidence_ = std::move(evidence); }

    // For this stop, at which a step of that thread's has entered a kernel.
    void note_stepped_launcher(ThreadNumber thread) { stepped_launcher_ = thread; }

    // Lets the debugger walk every thread by itself, as a command of the user's may ask it to.
    void prepare_all_threads();

private:
    core::MachineStack unwind(ThreadNumber thread, const core::Memory& memory);
    core::PythonStack python_stack(ThreadNumber thread, const Snapshot& now);
    core::ThreadFrames thread_frames(ThreadNumber thread, const Snapshot& now);
    core::Stack host_stack(ThreadNumber thread, const Snapshot& now);
    int give_agents_levels(core::Stack& stack, int first) const;
    void add_backward_caller(core::Stack& stack, const Snapshot& now);
    void add_waiter(core::Stack& stack, const Snapshot& now);
    std::vector<core::Frame> frames_of_kernel();
    void add_launcher(core::Stack& stack, const Snapshot& now);
    bool add_blocked_launcher(core::Stack& stack, const Snapshot& now);
    bool add_launcher_that_went_on(core::Stack& stack, const core::Candidate& launch, const Snapshot& now);
    std::optional<core::Attribution> find_launch(core::Address pc, const core::AllocationMap* allocations);
    bool add_recorded_launcher(core::Stack& stack, const Snapshot& now);

    MiClient& debugger_;
    Threads& threads_;
    Symbols& symbols_;
    core::Libraries& libraries_;
    const core::UserCode& user_code_;
    const core::DebugTarget& target_;
    Blocking blocking_;
    std::optional<ThreadNumber> stepped_launcher_;
    std::optional<KnownKernel> known_kernel_;
    core::Path evidence_;
    const std::unique_ptr<core::CallLogReader>& call_log_;  // Null until the process uses CUDA.
    core::PythonSources& sources_;
    core::JitNotes& jit_;
    std::optional<core::PythonRuntime> python_;
    std::optional<ThreadNumber> held_thread_;
    core::Traceback traceback_;
};

}  // namespace pycudadbg::gdb
