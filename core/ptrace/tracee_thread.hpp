#pragma once

#include <sys/user.h>

#include <optional>
#include <string>
#include <vector>

#include "core/util/ids.hpp"

namespace pycudadbg::core {

// A thread that a debugger drives through the tracer. A debugger often leaves a thread's registers unfit to run with:
// past a breakpoint, in a scratch area or in a call of its own. This knows at each moment which ones would be fit.
class TraceeThread {
public:
    explicit TraceeThread(OsThreadId id) : id_(id) {}

    // What the debugger learns and does, in the order that it does.
    void on_stop(int wait_status);
    void before_register_write();
    void after_register_write();
    void before_resume(bool is_single_step);

    [[nodiscard]] bool is_stopped() const { return is_stopped_; }
    [[nodiscard]] bool has_trapped() const { return has_trapped_ && !is_in_call_; }
    [[nodiscard]] bool is_in_call() const { return is_in_call_; }

    // If its trap was at one of these, it is set to run that instruction again.
    bool retry_if_at(const std::vector<Address>& gates);
    // In place of a detach. The debugger has left it fit to run, with this signal.
    void keep_for_next_debugger(int signal);

    // Once the debugger has gone and its breakpoints are out: makes a stopped thread fit to run.
    void repair();

    // For a repaired thread. It gets the signal that it was stopped for, if that is the program's.
    void resume();
    void detach() const;

private:
    struct Checkpoint {
        user_regs_struct registers{};
        std::string extended_registers;
    };

    // gdb gets a thread past a breakpoint by running a copy of the instruction at the program's entry point.
    struct DisplacedStep {
        std::uint64_t home = 0;
        user_regs_struct departure{};
    };

    [[nodiscard]] user_regs_struct registers() const;
    [[nodiscard]] bool is_in_scratch_area(std::uint64_t pc);
    void finish(const DisplacedStep& step);

    OsThreadId id_;
    bool is_stopped_ = false;
    bool is_in_call_ = false;
    bool has_trapped_ = false;  // At a breakpoint instruction, which the checkpoint or else its registers are past.
    int signal_ = 0;
    std::optional<Checkpoint> checkpoint_;  // From before the debugger's first write.
    std::optional<DisplacedStep> displaced_step_;
    std::uint64_t last_own_pc_ = 0;
    std::optional<std::uint64_t> entry_point_;
};

}  // namespace pycudadbg::core
