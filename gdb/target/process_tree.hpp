#pragma once

#include <map>
#include <set>

#include "core/python/rank_watch.hpp"
#include "gdb/breakpoints/never_hit.hpp"
#include "gdb/target/process.hpp"

namespace pycudadbg::gdb {

struct FollowOptions {
    std::set<int> ranks{};  // If there are any, other ranks are left alone.
    // A front end with one view is shown a stop only when it has gone on from the last.
    bool shows_one_stop = true;
};

struct ProcessSummary {
    ProcessLabel label;
    core::ProcessId pid{};
    bool is_in_focus = false;
    bool has_debugger = false;
    std::optional<core::Frame> stopped_at{};
};

// The Python processes of a job, and which of them the user is looking at. Each stops and runs by itself.
class ProcessTree {
public:
    // The listener of `context` hears only what the user should.
    ProcessTree(const AttachmentContext& context, FollowOptions options, RunHistory& history)
        : context_(context), options_(std::move(options)), history_(history) {}

    // For one that was not launched.
    void join(core::ProcessId pid, bool stays_stopped);
    void open_core(core::DebugTarget target, Stacks::LaunchRecord record);

    // The next Python to start alone is stopped before its first line.
    void stop_at_start() { stops_at_start_ = true; }

    // These may be called from the event loop's callbacks.
    void on_report(core::RuntimeReport report);
    void interrupt();
    [[nodiscard]] Process* focus() const;
    [[nodiscard]] std::vector<Attachment*> attachments() const;

    [[nodiscard]] bool is_empty() const { return processes_.empty(); }
    [[nodiscard]] bool is_stopped() const;
    // Whether there is a stop to show, or a debugger has yet to say what became of its process.
    [[nodiscard]] bool has_unfinished_business() const;
    [[nodiscard]] bool has_news() const;
    void advance();
    void apply_breakpoints();

    // Lets go every process whose stop the user has seen.
    void resume();

    // With no number, the first. It stays as it is, and need not exist.
    void select(std::optional<int> number);

    // Shows its stop, and first stops it if it is running. Throws core::RequestError.
    void switch_to(int number);

    std::vector<ProcessSummary> list();

    // Of all that there have been.
    [[nodiscard]] RunHistory history() const;

    // What is left runs on without us, or is killed.
    void let_go();
    void kill_all();

private:
    Process& add(core::DebugTarget target, std::optional<int> rank);
    [[nodiscard]] Process* find(core::ProcessId pid) const;
    [[nodiscard]] bool is_serving_user() const;
    [[nodiscard]] bool is_left_alone(std::optional<int> rank) const;
    void update_rank(Process& process);
    void leave_alone(core::ProcessId pid);
    void leave_other_ranks();
    void on_start(core::RuntimeReport start);
    void on_event(Process& process, const Event& event);
    void attend_to(Process& process);
    void show_stop(Process& process, const StopCause& cause);
    void show_next_stop();
    void remind_of_other_stops();
    void start_sweeping();
    void forget_ended();
    void forget(Process& process);

    AttachmentContext context_;
    FollowOptions options_;
    RunHistory& history_;
    std::map<int, std::unique_ptr<Process>> processes_;
    core::RankWatch ranks_;
    std::deque<core::RuntimeReport> starting_;
    std::set<int> leaving_;                 // Those that stopped, and turned out to be other ranks.
    std::set<core::ProcessId> unfollowed_;  // Other ranks, which must still end with us.
    core::EventLoop::Watch sweeping_;
    core::EventLoop::Watch reminding_;
    int last_number_ = 0;
    int focus_ = 0;
    bool is_focus_free_ = true;  // False from a stop until `continue`, so that no other stop cuts into a step.
    bool is_launched_ = true;
    bool stops_at_start_ = false;
    bool is_sweep_due_ = false;
    bool has_told_of_timeouts_ = false;
};

}  // namespace pycudadbg::gdb
