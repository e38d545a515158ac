// All that a front end can ask of a job, each with the type of its result. gdb/target/requests.cpp serves them.
#pragma once

#include <variant>

#include "gdb/api/events.hpp"
#include "gdb/api/options.hpp"

namespace pycudadbg::gdb {

enum class StepKind { step, next, finish };

struct ProcessSummary {
    ProcessLabel label;
    core::ProcessId pid{};
    bool has_debugger = false;
    std::optional<core::Frame> stopped_at{};
};

struct KernelSurvey {
    std::vector<core::RunningKernel> kernels;
    std::vector<View> threads;  // One of each.
};

struct PartCount {
    bool has_named = false;
    std::int64_t indexed = 0;  // These can be asked for a page at a time.
};

namespace request {

using Done = std::monostate;

// The whole job.

// Starts a launched program again, by default as before. If it cannot be built or run, the old one stays.
struct Restart {
    using Result = Done;
    std::optional<JobOptions> options{};
};

// Ends a launched program, as if by the signal if there is one, or detaches.
struct Quit {
    using Result = Done;
    int signal = 0;
};

// Drops the breakpoints and resumes, or detaches.
struct RunToEnd {
    using Result = Done;
};

struct ListProcesses {
    using Result = std::vector<ProcessSummary>;
};

// Brings a process into view. True if its stop has been shown before. Otherwise a Stopped event follows.
struct ViewProcess {
    using Result = bool;
    ProcessNumber process{};
};

// Breakpoints. These hold a running program for a moment, and a wrong number changes nothing.

struct AddBreakpoint {
    using Result = Breakpoint;
    Breakpoint breakpoint;
};

struct EditBreakpoints {
    using Result = Done;
    std::set<int> numbers;
    std::optional<bool> enabled{};
    std::optional<std::string> condition{};
    std::optional<HitCondition> hit_condition{};
    std::optional<std::string> log_message{};
};

struct DeleteBreakpoints {
    using Result = Done;
    std::set<int> numbers;
};

// Turns them all off for good, and the filters but those for uncaught exceptions and failed tests.
struct DropBreakpoints {
    using Result = Done;
};

struct SetFilters {
    using Result = Done;
    ExceptionFilters filters;
};

// Nothing if it has code to stop at, or will have as soon as that runs.
struct ExplainUnbound {
    using Result = std::optional<std::string>;
    int number = 0;
};

// One process, which may be running.

// If no Python has started yet, the first to start is stopped.
struct Pause {
    using Result = Done;
    ProcessNumber process{};
};

struct ListThreads {
    using Result = std::vector<ThreadSummary>;
    ProcessNumber process{};
    bool with_places = false;  // This needs a stop.
};

// The rest need a stop. These let the program run, and a Stopped event may follow.

// With one view, the other processes whose stops have been shown go on too.
struct Continue {
    using Result = Done;
    ProcessNumber process{};
};

struct Step {
    using Result = Done;
    FrameId frame;
    StepKind kind = StepKind::next;
    int count = 1;
    int first_line = 0;  // A Python frame's earlier lines do not end it.
};

// gdb's commands of these names, with their arguments.
struct Move {
    using Result = Done;
    enum class Kind { until, advance, stepi, nexti, jump, signal };
    FrameId frame;
    Kind kind = Kind::until;
    std::string argument;
};

// These leave it stopped.

struct IgnoreHits {
    using Result = Done;
    ProcessNumber process{};
    std::set<int> numbers;
    int count = 0;
};

struct ReadStack {
    using Result = View;
    FrameId frame;
};

// `coordinates` are as the `cuda` command takes them. What they leave out is that of `from`, or of any running kernel.
struct FindGpuThread {
    using Result = View;
    ProcessNumber process{};
    std::optional<GpuThread> from;
    std::string coordinates;
};

struct SurveyKernels {
    using Result = KernelSurvey;
    ProcessNumber process{};
};

// What holds a GPU address, or last did, or is nearest to it. Nothing if there is no allocation.
struct FindAllocation {
    using Result = std::optional<core::Allocation>;
    ProcessNumber process{};
    core::Address address;
};

struct ListLibraries {
    using Result = std::vector<LibrarySummary>;
    ProcessNumber process{};
};

// Makes a compiled function return at once.
struct PopFrame {
    using Result = View;
    FrameId frame;
    std::string value;
};

// Makes a Python frame go on from another line.
struct JumpInPython {
    using Result = View;
    FrameId frame;
    int line = 0;
};

// Where the compiled functions of that name start. A file is as the compiler was given it.
struct FindFunction {
    using Result = std::vector<Location>;
    FrameId frame;
    std::string name;
};

// A command of the debugger's own, unless it would run the program. What it prints comes as a Message.
struct DebuggerCommand {
    using Result = Done;
    FrameId frame;
    std::string command;
    std::optional<std::string> expressions{};  // Its arguments, if they are to be evaluated.
};

// The lines that the debugger's command could become.
struct Complete {
    using Result = std::vector<std::string>;
    FrameId frame;
    std::string line;
};

// The attributes of `owner` in a Python frame, or with none, its variables.
struct ListPythonNames {
    using Result = std::vector<std::string>;
    FrameId frame;
    std::string owner;
};

// Values, in the language of their frame.

struct Evaluate {
    using Result = Value;
    FrameId frame;
    std::string expression;
    std::string format{};      // As gdb's "/x".
    bool is_in_lines = false;  // As by pprint.
};

struct ListVariables {
    using Result = std::vector<Value>;
    // Locals include the arguments. The last two run no code in the program, unless the frame is a traceback's.
    enum class Scope { arguments, locals, locals_as_they_lie, globals };
    FrameId frame;
    Scope scope = Scope::locals;
};

struct HasVariable {
    using Result = bool;
    FrameId frame;
    std::string name;
};

struct CountParts {
    using Result = PartCount;
    FrameId frame;
    Value value;
};

struct ListParts {
    using Result = std::vector<Value>;
    FrameId frame;
    Value value;
    std::int64_t first = 0;
    std::int64_t count = 0;
};

// Gives the new value.
struct Assign {
    using Result = Value;
    FrameId frame;
    std::string path;
    std::string expression;
};

// These two are for a tensor, an array or `pointer@count`.
struct Summarize {
    using Result = Value;
    FrameId frame;
    std::string expression;
};

struct SaveArray {
    using Result = SavedArray;
    FrameId frame;
    std::string expression;
    core::Path file;
};

using Any = std::variant<Restart, Quit, RunToEnd, ListProcesses, ViewProcess, AddBreakpoint, EditBreakpoints,
                         DeleteBreakpoints, DropBreakpoints, SetFilters, ExplainUnbound, Pause, ListThreads, Continue,
                         Step, Move, IgnoreHits, ReadStack, FindGpuThread, SurveyKernels, FindAllocation, ListLibraries,
                         PopFrame, JumpInPython, FindFunction, DebuggerCommand, ListPythonNames, Complete, Evaluate,
                         ListVariables, HasVariable, CountParts, ListParts, Assign, Summarize, SaveArray>;

}  // namespace request

}  // namespace pycudadbg::gdb
