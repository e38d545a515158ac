#pragma once

#include <variant>

#include "gdb/api/events.hpp"
#include "gdb/mi/stop.hpp"

namespace pycudadbg::gdb {

// A way to let the program run.
struct Motion {
    std::string command = "-exec-continue";
    // What the debugger is to have selected, if not the thread of the last stop.
    // cuda-gdb gets off a kernel's breakpoint only from a GPU thread.
    std::optional<ThreadNumber> thread{};
    std::optional<GpuThread> gpu{};
    std::optional<core::Frame> frame{};
    core::Address departure{};  // Where the thread of a step goes on from.
    bool is_aside = false;      // It is within a stop, which stays as it is.
};

// The stop is not worth showing, and whatever was under way goes on.
struct GoOn {};
// Nothing is shown, and nothing runs.
struct Stay {};

// With a cause, the stop is shown, in the frame that the plan has selected.
using Verdict = std::variant<GoOn, Stay, Motion, StopCause>;

// One reason why the program may have stopped, as LLDB's thread plans are. A plan never resumes the program itself.
class Plan {
public:
    Plan() = default;
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;
    virtual ~Plan() = default;

    // Nothing if the stop is not this plan's.
    virtual std::optional<Verdict> explain(const Stop& stop) = 0;
    // After a GoOn of any plan's. Nothing if it has nothing under way.
    virtual std::optional<Verdict> carry_on() { return std::nullopt; }
};

// A plan that is on the stack only while its caller waits for it.
class Errand : public Plan {
public:
    [[nodiscard]] virtual bool is_done() const = 0;
    // Returns when the debugger may have news.
    virtual void wait() = 0;
};

}  // namespace pycudadbg::gdb
