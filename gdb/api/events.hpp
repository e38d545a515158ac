// What a job tells its front end.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "core/array/array.hpp"
#include "core/build/events.hpp"
#include "core/crash/job_report.hpp"
#include "core/numbers/events.hpp"
#include "core/process/child.hpp"
#include "core/replay/events.hpp"
#include "core/stack/snapshot.hpp"
#include "core/trace/calls.hpp"
#include "core/util/finding.hpp"
#include "gdb/api/facts.hpp"

namespace pycudadbg::gdb {

struct ProcessLabel {
    ProcessNumber number{1};
    std::optional<int> rank{};
    bool is_first = true;  // No other was running when it started.
};

// "process 3 (rank 1, pid 4242)". Empty for a first process that has no rank.
std::string describe(const ProcessLabel& label, core::ProcessId pid);

// A thread of a stopped process, with its stack and one frame of that.
struct View {
    ProcessLabel process{};
    core::ProcessId pid{};
    ThreadNumber thread{1};
    core::OsThreadId os_thread{};
    std::optional<GpuThread> gpu;
    core::Stack stack;
    std::size_t selected = 0;
    core::Path root{};  // See core::root_of.

    // The selected one. Throws core::RequestError before the program has a stack.
    [[nodiscard]] const core::Frame& frame() const;
    [[nodiscard]] bool is_in_python() const {
        return !stack.frames.empty() && frame().language == core::Language::python;
    }
    [[nodiscard]] ThreadId thread_id() const;
    [[nodiscard]] FrameId frame_id(std::size_t index) const;
    [[nodiscard]] FrameId frame_id() const { return frame_id(selected); }
    // For a frame of this thread. Throws core::RequestError if there is no such number.
    [[nodiscard]] std::size_t index_of(const FrameId& frame) const;
};

enum class StopReason {
    entry,
    breakpoint,
    step,
    interrupt,
    signal,
    exception,
    test_failure,
    cuda_fault,
    cuda_error,
    bad_number
};

struct StopCause {
    StopReason reason{};
    std::optional<int> breakpoint{};
    std::string signal{};
    std::string
        detail{};  // What the signal means, the exception, a watchpoint's change, or what a step returned or raised.
    std::shared_ptr<const core::Blame> blame{};  // For a GPU fault.
    std::shared_ptr<const core::BadNumber> bad_number{};
};

// An event's references hold only while the listener runs.
struct Stopped {
    const View& view;
    StopCause cause;
};

// Sent just before a process runs.
struct Resuming {
    ProcessLabel process{};
    bool has_lost_debugger = false;  // Then nobody asked for it.
};

// For all but the first.
struct ProcessEnded {
    ProcessLabel process;
    core::ProcessId pid{};
    bool was_in_view = false;
};

struct ProcessListed {
    struct Entry {
        ProcessLabel label;
        core::ProcessId pid{};
        bool is_in_focus = false;
        std::string state;
        std::string command;
    };
    std::vector<Entry> entries;
};

struct Exited {
    core::ExitStatus status;
    bool was_quit = false;
};

struct StackShown {
    const View& view;
    bool with_glue = false;
    bool with_heading = false;
};

struct SnapshotShown {
    const core::ProcessSnapshot& process;
    bool with_glue = false;
    std::vector<const core::ProcessSnapshot*> alike{};  // Other processes that are at the same place.
    bool folds_idle_threads = false;
};

struct KernelsShown {
    core::ProcessId pid{};
    std::optional<int> rank{};
    const std::vector<core::RunningKernel>& kernels;
};

// It is held for another debugger.
struct Waiting {
    core::ProcessId pid{};
};

struct FocusMoved {
    const View& view;
    bool is_new_thread = false;
};

struct SourceShown {
    core::Path file;
    int first_line = 0;
    int last_line = 0;
    int current_line = 0;
    core::Path root{};
    core::SourceLines lines{};  // In place of the file's.

    // All that the file has. Nothing if it cannot be read.
    [[nodiscard]] std::optional<std::vector<std::string>> read() const;
};

// The few lines around the selected frame's, if it has source.
std::optional<SourceShown> source_around(const View& view);

struct Value {
    std::string expression;
    std::string text;

    // What leads to its parts.
    core::Address python_object{};
    std::string path{};  // An expression for it, if there is one.
    std::string debuggers_text{};
    std::optional<core::Array> slice{};  // For a part of a tensor.
};

using core::Message;

using Event =
    std::variant<Stopped, Resuming, ProcessEnded, ProcessListed, Exited, StackShown, SnapshotShown, KernelsShown,
                 Waiting, FocusMoved, SourceShown, Value, Message, Fact, core::ModuleTable, core::TracedCall,
                 core::TraceSummary, core::IncidentShown, core::JobReport, core::RanksCompared, core::CaptureSaved,
                 core::OutputCompared, core::SanitizerVerdict, core::ChecksumsSaved, core::RunsCompared, core::Finding>;
using Listener = std::function<void(const Event&)>;

template <class... Kinds>
Event as_event(const std::variant<Kinds...>& event) {
    return std::visit([](const auto& each) { return Event(each); }, event);
}

}  // namespace pycudadbg::gdb
