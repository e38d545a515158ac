#pragma once

#include <optional>

#include "gdb/control/entry_traps.hpp"
#include "gdb/python/agent.hpp"
#include "gdb/python/safe_points.hpp"

namespace pycudadbg::gdb {

enum class StepKind { step, next, finish };

// Makes one step of the user's out of whatever it takes to end in their code, in any language. Within compiled code
// the debugger steps. Otherwise the program runs free, and we wait: for the agent, a trap, a kernel or a return.
class Stepper {
public:
    Stepper(MiClient& debugger, Threads& threads, Agent& agent, SafePoints& safe_points, EntryTraps& traps)
        : debugger_(debugger), threads_(threads), agent_(agent), safe_points_(safe_points), traps_(traps) {}

    // Throws core::RequestError if there is nothing to step here. Nothing runs until set_off().
    void plan(StepKind kind, int count, const View& view);

    // For `until` and `advance`, which the debugger has begun: after an injected call they are given again.
    void follow(std::string_view command, const View& view);

    // Each resumes the program and returns true, unless the step is over.
    bool set_off(const View& view);     // At first, and again after a stop that was not the step's.
    bool carry_on(const View& view);    // After a step of the debugger's.
    bool on_arrival(const View& view);  // At a Python line or in a kernel.
    bool on_trap(const View& view);     // At the start of a function, in any thread.
    bool on_return(const View& view);   // At the breakpoint that it owns.
    bool on_delay(const View& view);    // After a stop that was for something else.

    [[nodiscard]] bool owns(int debugger_number) const { return debugger_number == return_breakpoint_; }
    [[nodiscard]] bool awaits_kernel() const { return breaks_on_launch_; }

    // Whether the stack is that of the thread being stepped, or of one that works for it.
    [[nodiscard]] bool is_followed_into(const View& view) const;

    // Whether the next return is the one that `finish` was asked for, not a later one out of glue.
    [[nodiscard]] bool is_finishing_origin() const {
        return plan_ && plan_->kind == StepKind::finish && !plan_->is_mid_line;
    }

    void cancel();

    // The host thread that is being stepped.
    [[nodiscard]] std::optional<ThreadNumber> thread() const { return plan_ ? plan_->thread : std::nullopt; }

private:
    struct Plan {
        StepKind kind;
        int remaining;
        core::Frame origin;
        std::optional<ThreadNumber> thread{};
        std::optional<GpuThread> gpu{};
        bool is_mid_line = false;  // The last move was a return, which lands inside a line.
        std::string command{};

        bool is_waiting = false;
        bool has_way_out = false;  // Of a kernel.
        std::optional<core::Frame> awaited_caller{};
    };

    bool advance(const View& view, std::optional<std::size_t> goal);
    bool leave_glue(const View& view, std::size_t goal);
    bool enter_kernel(const View& view);
    bool keep_waiting(const View& view);
    void expect_python(const View& view, std::size_t index, PythonStep::Goal goal);
    void expect_return_to(const View& view, std::size_t index);
    void expect_catch(int thread);
    void hold_others_at_step_overs(bool holds);
    void stop_waiting();
    bool wait(const View& view);
    bool run(std::string_view command, const core::Frame& frame, const View& view);
    void prepare_to_run(const View& view);

    MiClient& debugger_;
    Threads& threads_;
    Agent& agent_;
    SafePoints& safe_points_;
    EntryTraps& traps_;

    std::optional<Plan> plan_;
    std::optional<int> catch_breakpoint_;
    std::optional<int> return_breakpoint_;
    bool breaks_on_launch_ = false;
    bool holds_others_ = false;
};

}  // namespace pycudadbg::gdb
