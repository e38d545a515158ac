#pragma once

#include <optional>
#include <set>

#include "gdb/api/requests.hpp"
#include "gdb/control/entry_traps.hpp"
#include "gdb/control/plan.hpp"
#include "gdb/mi/threads.hpp"
#include "gdb/python/agent.hpp"

namespace pycudadbg::gdb {

// Makes one step of the user's out of whatever it takes to end in their code, in any language. Within compiled code
// the debugger steps. Otherwise the program runs free, and we wait: for the agent, a trap, a kernel or a return.
class Stepper {
public:
    Stepper(MiClient& debugger, Threads& threads, Agent& agent, EntryTraps& traps)
        : debugger_(debugger), threads_(threads), agent_(agent), traps_(traps) {}

    // Throws core::RequestError if there is nothing to step here. A Python frame's lines count from `first_line` on.
    void begin(StepKind kind, int count, const View& view, int first_line = 0);

    // For `until` and `advance`, which the debugger has begun: after an injected call they are given again.
    void follow(std::string_view command, const View& view);

    // Each gives the next move, or nothing if the step is over.
    using Move = std::optional<Motion>;
    Move set_off(const View& view);     // At first, and again after a stop that was not the step's.
    Move carry_on(const View& view);    // After a step of the debugger's.
    Move on_arrival(const View& view);  // At a Python line or in a kernel.
    Move on_trap(const View& view);     // At the start of a function, in any thread.
    Move on_return(const View& view);   // At the breakpoint that it owns.

    // After a stop that was for something else. The user's breakpoints are at these addresses.
    Move on_delay(const View& view, const std::set<core::Address>& breakpoints);

    // Just before the thread launches a kernel that starts at one of these places, as -break-insert takes them.
    Move on_launch(const View& view, const std::set<std::string>& kernel_starts);
    // For a process with no interposer to tell of launches.
    void enter_kernels_by_their_stubs() { follows_stubs_ = true; }

    [[nodiscard]] bool owns(int debugger_number) const { return debugger_number == return_breakpoint_; }
    [[nodiscard]] bool is_kernels_start(int debugger_number) const {
        return kernel_breakpoints_.contains(debugger_number);
    }
    [[nodiscard]] bool awaits_kernel() const { return !kernel_breakpoints_.empty(); }
    [[nodiscard]] bool is_in_awaited_kernel(const View& view) const;

    // Whether the stack is that of the thread being stepped, or of one that works for it.
    [[nodiscard]] bool is_followed_into(const View& view) const;

    // Whether the next return is the one that `finish` was asked for, not a later one out of glue.
    [[nodiscard]] bool is_finishing_origin() const {
        return step_ && step_->kind == StepKind::finish && !step_->is_mid_line;
    }

    void cancel();
    [[nodiscard]] bool is_stepping() const { return step_.has_value(); }
    [[nodiscard]] bool is_stepping_kernel() const { return step_ && step_->gpu && !step_->is_waiting; }

    // The host thread that is being stepped.
    [[nodiscard]] std::optional<ThreadNumber> thread() const { return step_ ? step_->thread : std::nullopt; }

private:
    struct Step {
        StepKind kind;
        int remaining;
        core::Frame origin;
        std::optional<ThreadNumber> thread{};
        std::optional<GpuThread> gpu{};
        bool is_mid_line = false;  // The last move was a return, which lands inside a line.
        std::string command{};
        core::Frame departure{};  // The innermost frame at the last move.

        bool is_waiting = false;
        bool has_way_out = false;  // Of a kernel.
        int first_line = 0;
        std::optional<core::Frame> awaited_caller{};
        std::string awaited_kernel{};
    };

    Motion move_from(std::string_view command, const core::Frame& frame, const View& view);
    Motion await_untold_hit(core::Address pc);
    Move advance(const View& view, std::optional<std::size_t> goal);
    Move leave_glue(const View& view, std::size_t goal);
    Move on_stub(const View& view);
    void stop_awaiting_kernel();
    Move keep_waiting(const View& view);
    void expect_python(const View& view, std::size_t index, PythonStep::Goal goal);
    void expect_return_to(const View& view, std::size_t index);
    void expect_catch(int thread);
    void hold_others_at_step_overs(bool holds);
    void stop_waiting();
    void remove(std::optional<int>& breakpoint);
    Move wait(const View& view);

    MiClient& debugger_;
    Threads& threads_;
    Agent& agent_;
    EntryTraps& traps_;

    std::optional<Step> step_;
    std::optional<int> catch_breakpoint_;
    std::optional<int> return_breakpoint_;
    std::optional<int> untold_hit_breakpoint_;
    std::set<int> kernel_breakpoints_;
    bool follows_stubs_ = false;
    bool holds_others_ = false;
};

}  // namespace pycudadbg::gdb
