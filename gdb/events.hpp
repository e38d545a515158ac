// What a job tells its front end.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "core/array/array.hpp"
#include "core/build/events.hpp"
#include "core/evidence/calls.hpp"
#include "core/evidence/incident.hpp"
#include "core/finding.hpp"
#include "core/process/child.hpp"
#include "core/stack/snapshot.hpp"
#include "gdb/cuda.hpp"

namespace pycudadbg::gdb {

struct View {
    core::ProcessId pid{};
    ThreadNumber thread{1};
    core::OsThreadId os_thread{};
    std::optional<GpuThread> gpu;
    core::Stack stack;
    std::size_t selected = 0;
    core::Path root{};  // See core::root_of.
};

enum class StopReason { entry, breakpoint, step, interrupt, signal, exception, cuda_fault, cuda_error };

// An event's references hold only while the listener runs.
struct Stopped {
    const View& view;
    StopReason reason;
    std::optional<int> breakpoint{};
    std::string signal{};
    std::string detail{};  // What the signal means, the exception, a watchpoint's change, or what a function returned.
};

// Sent just before the program runs.
struct Resuming {};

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
};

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
    std::variant<Stopped, Resuming, Exited, StackShown, SnapshotShown, Waiting, FocusMoved, SourceShown, Value, Message,
                 core::ModuleTable, core::TracedCall, core::TraceSummary, core::IncidentShown, core::Finding>;
using Listener = std::function<void(const Event&)>;

template <class... Kinds>
Event as_event(const std::variant<Kinds...>& event) {
    return std::visit([](const auto& each) { return Event(each); }, event);
}

}  // namespace pycudadbg::gdb
