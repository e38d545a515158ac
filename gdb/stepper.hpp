#pragma once

#include <optional>

#include "gdb/events.hpp"
#include "gdb/threads.hpp"

namespace pycudadbg::gdb {

enum class StepKind { step, next, finish };

// Makes one step of the user's out of as many of the debugger's as it takes to end in their code.
class Stepper {
public:
    Stepper(Debugger& debugger, Threads& threads) : debugger_(debugger), threads_(threads) {}

    // Throws core::Refusal if there is nothing to step here. Nothing runs until set_off().
    void plan(StepKind kind, int count, const View& view);

    // For `until` and `advance`, which the debugger has begun: after a detour they are given again.
    void follow(std::string_view command, const View& view);

    // Each resumes the program and returns true, unless the step is over.
    bool set_off(const View& view);   // At first, and again after a stop that was not the step's.
    bool carry_on(const View& view);  // After a stop that was.

    // Whether the next return is the one that `finish` was asked for, not a later one out of glue.
    [[nodiscard]] bool is_finishing_origin() const {
        return plan_ && plan_->kind == StepKind::finish && !plan_->is_mid_line;
    }

    void cancel();

    // The host thread that is being stepped.
    [[nodiscard]] std::optional<ThreadNumber> thread() const;

private:
    struct Plan {
        StepKind kind;
        int remaining;
        core::Frame origin;
        bool is_mid_line = false;  // The last move was a return, which lands inside a line.
        std::string command{};
    };

    bool advance(Plan& plan, const View& view, std::optional<std::size_t> goal);
    void run(std::string_view command, const core::Frame& frame, const View& view);

    Debugger& debugger_;
    Threads& threads_;
    std::optional<Plan> plan_;
    std::optional<int> catch_breakpoint_;
};

}  // namespace pycudadbg::gdb
