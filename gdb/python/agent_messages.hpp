// What the agent in runtime/agent asks of the launcher, and is answered. On the wire each is a list of texts.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/stack/stack.hpp"
#include "gdb/api/breakpoints.hpp"
#include "gdb/api/ids.hpp"

namespace pycudadbg::gdb {

using Fields = std::vector<std::string>;

// What the agent is to do for a step. See runtime/agent/step.py.
struct PythonStep {
    enum class Goal { start, anywhere, line, end, instruction };

    Goal goal = Goal::line;
    bool enters = false;
    ThreadNumber thread{};
    core::Address pthread{};
    std::size_t height = 0;  // Of its frame, where the thread's outermost Python frame is 1. 0 for none.
    int first_line = 0;      // Earlier lines of that frame do not end it.
};

namespace agent_asks {

// Each that says nothing of an answer gets none.

// The answer is an AgentConfig.
struct Config {};
// Yes or no.
struct IsUsers {
    std::string file;
};
// The numbers of those that may be in it.
struct BreakpointsIn {
    std::string file;
};
struct Bound {
    int breakpoint = 0;
    int line = 0;
};
// Yes or no: whether the thread is to trap.
struct Stop {
    enum class Reason { breakpoint, step, call, raised, uncaught, failure };
    struct Hit {
        int breakpoint = 0;
        std::string raised;  // By its condition.
    };

    Reason reason = Reason::breakpoint;
    std::vector<Hit> hits{};
    int step_version = 0;
    std::string exception{};
    core::Traceback traceback{};
};
// By the frame that a step was to finish.
struct Returned {
    int step_version = 0;
    core::Address object;
};
// In the frame that a step is in.
struct Raised {
    int step_version = 0;
    std::string exception;
};
// Whole lines, by an expression.
struct Printed {
    std::string text;
};
// Of a module that has no plain file.
struct Source {
    std::string file;
    std::string text;
};
// By a thread that has trapped. The answer is what it is to do, or nothing if it is to go on.
struct Request {};
// Of that request. Yes, if it was awaited.
struct Result {
    Fields fields;
};
// By a thread that was told to wait. Its connection is closed when it may ask again.
struct Turn {
    enum class For { config, stop, request };
    For question = For::config;
};
struct NoToolId {};

using Question = std::variant<std::monostate, Config, IsUsers, BreakpointsIn, Bound, Stop, Returned, Raised, Printed,
                              Source, Request, Result, Turn, NoToolId>;

// What is not understood is the monostate.
Question decode(const Fields& fields);

}  // namespace agent_asks

struct AgentConfig {
    int version = 0;
    int breakpoints_version = 0;
    bool stops_at_raise = false;
    int step_version = 0;  // 0 if there is no step.
    PythonStep step{};
    const Fields& breakpoints;
};

Fields encode(const AgentConfig& config);
// One of an AgentConfig's breakpoints.
void append_breakpoint(Fields& fields, const Breakpoint& breakpoint);
Fields yes_or_no(bool yes);

}  // namespace pycudadbg::gdb
