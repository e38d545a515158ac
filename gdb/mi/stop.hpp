#pragma once

#include "core/stack/stack.hpp"
#include "gdb/api/ids.hpp"
#include "gdb/mi/syntax.hpp"

namespace pycudadbg::gdb {

// Where a thread or a breakpoint is, in the debugger's words.
struct CodePlace {
    core::Address address{};
    std::string file{};
    int line = 0;
};

// From a frame, or from one place of a breakpoint.
std::string source_in(const MiValue& description);
CodePlace place_in(const MiValue& description);

// A `*stopped` record, decoded.
struct Stop {
    enum class Kind {
        step_ended,
        breakpoint,  // Or a watchpoint.
        interrupt,   // A SIGSTOP, which need not be ours.
        signal,
        gpu_fault,
        cuda_api_error,
        thread_exited,
        not_resumed,  // The debugger could not let the program go on.
        exited,
        exec,
        // To the debugger these are signals. PlanStack knows them by their addresses.
        runtime_trap,
        entry_trap,
        parked_trap,
        waiting_warp,  // No record says this. The last stop is taken again, for a thread that has met a condition.
    };

    // What a function that was finished has returned, and the debugger's name for that.
    struct Returned {
        std::string name;
        std::string text;
    };

    Kind kind = Kind::step_ended;
    ThreadNumber thread{1};
    std::optional<GpuThread> gpu{};
    CodePlace place{};
    int breakpoint = 0;  // The debugger's number.
    std::string signal{};
    std::string detail{};  // What the signal means, a watchpoint's change, how it exited, or why it was not resumed.
    std::optional<Returned> returned{};
    std::optional<core::Frame> culprit{};  // Where a GPU fault really was, without its file.
    bool is_in_call = false;               // It ended a function that a command called, and not a resume.

    [[nodiscard]] bool is_gpu_trap() const { return kind == Kind::signal && signal == "SIGTRAP" && gpu; }
    [[nodiscard]] bool ends_process() const { return kind == Kind::exited || kind == Kind::exec; }
};

Stop decode_stop(const MiValue& results);

}  // namespace pycudadbg::gdb
