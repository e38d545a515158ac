#pragma once

#include <functional>

#include "gdb/agent.hpp"
#include "gdb/interrupter.hpp"
#include "gdb/safe_points.hpp"

namespace pycudadbg::gdb {

// Has the agent run code in the thread that it holds. That thread runs alone at first. Python code can need the
// others, if only to hand back the GIL, so they are let go too when it takes long.
class PythonRequests {
public:
    struct Parts {
        core::EventLoop& loop;
        Debugger& debugger;
        Threads& threads;
        Stacks& stacks;
        Agent& agent;
        SafePoints& safe_points;
        Interrupter& interrupter;
        const Listener& listener;
    };

    // Sees each record meanwhile, and says whether it is a stop that the program may go on from. It may add the
    // numbers of breakpoints that are passed.
    using Judge = std::function<bool(const MiRecord& record, std::set<int>& passed)>;

    PythonRequests(const Parts& parts, core::ProcessId pid, Judge may_go_on)
        : parts_(parts), pid_(pid), may_go_on_(std::move(may_go_on)) {}

    // Throws core::Refusal if the code raises, or if it has to be left: the debugger then has a stop to report.
    Agent::Fields run(Agent::Fields request);

    [[nodiscard]] bool is_running() const { return is_running_; }

private:
    using Clock = std::chrono::steady_clock;

    struct Run {
        ThreadNumber thread;
        core::OsThreadId os_thread;
        bool is_alone = false;
        int cancellations = 0;
        std::optional<Clock::time_point> deadline{};
        std::set<int> passed{};
    };

    bool wait_for_result(Run& run);
    MiRecord next_stop(Run& run);
    bool on_hold(Run& run);
    void cancel(Run& run);
    void let_others_run(Run& run);
    void tell_of_others(const Run& run);

    Parts parts_;
    core::ProcessId pid_;
    Judge may_go_on_;
    bool is_running_ = false;
};

}  // namespace pycudadbg::gdb
