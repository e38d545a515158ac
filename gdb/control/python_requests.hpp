#pragma once

#include <functional>

#include "gdb/breakpoints/sites.hpp"
#include "gdb/control/interrupter.hpp"
#include "gdb/python/agent.hpp"
#include "gdb/python/safe_points.hpp"

namespace pycudadbg::gdb {

// Has the agent run code in the thread that it holds. That thread runs alone at first. Python code can need the
// others, if only to hand back the GIL, so they are let go too when it takes long: first to their next Python line,
// then as far as a breakpoint, and past that only if the expression is stuck without them.
class PythonRequests {
public:
    struct Parts {
        core::EventLoop& loop;
        MiClient& debugger;
        Threads& threads;
        Stacks& stacks;
        Agent& agent;
        BreakpointSites& sites;
        SafePoints& safe_points;
        Interrupter& interrupter;
        const Listener& listener;
    };

    // Sees each record meanwhile but those of breakpoints, and says whether it is a stop to go on from.
    using Judge = std::function<bool(const MiRecord& record)>;

    PythonRequests(const Parts& parts, core::ProcessId pid, Judge may_go_on)
        : parts_(parts), pid_(pid), may_go_on_(std::move(may_go_on)) {}

    // Throws core::RequestError if the code raises, or if it has to be left: the debugger then has a stop to report.
    Agent::Fields run(Agent::Fields request);

    [[nodiscard]] bool is_running() const { return is_running_; }

private:
    using Clock = std::chrono::steady_clock;

    struct Run {
        ThreadNumber thread;
        core::OsThreadId os_thread;
        bool is_alone = false;
        bool have_others_run = false;
        Agent::Hold hold = Agent::Hold::at_any_event;
        std::uint64_t ticks = 0;  // Of its thread, at the last review.
        int reviews_with_stop_held = 0;
        bool is_review_due = false;
        int cancellations = 0;
        std::optional<Clock::time_point> deadline{};
        std::set<int> passed{};
    };

    bool wait_for_result(Run& run);
    MiRecord next_stop(Run& run);
    bool on_hold(Run& run);
    void on_breakpoint(Run& run, MiRecord stop);
    void review(Run& run);
    void cancel(Run& run);
    bool run_alone(Run& run);
    void let_others_run(Run& run);
    void pass(Run& run, const MiRecord& stop);
    void tell_of_others(const Run& run);

    Parts parts_;
    core::ProcessId pid_;
    Judge may_go_on_;
    bool is_running_ = false;
};

}  // namespace pycudadbg::gdb
