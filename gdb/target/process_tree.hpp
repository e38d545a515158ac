#pragma once

#include <map>
#include <set>

#include "core/python/rank_watch.hpp"
#include "gdb/breakpoints/never_hit.hpp"
#include "gdb/target/process.hpp"

namespace pycudadbg::gdb {

// The Python processes of a job, and whose stop is shown. Each stops and runs by itself.
class ProcessTree {
public:
    // The listener of `context` hears only what the user should.
    ProcessTree(const AttachmentContext& context, DebuggerSource& debuggers, const core::CleanupProcess& cleanup,
                FollowOptions options, RunHistory& history, int& stops_shown)
        : context_(context),
          debuggers_(debuggers),
          cleanup_(cleanup),
          options_(std::move(options)),
          history_(history),
          stops_shown_(stops_shown) {}

    // For one that was not launched.
    void join(core::ProcessId pid, bool stays_stopped);
    void open_core(core::DebugTarget target, EvidencePointer evidence);

    // The next Python to start alone is stopped before its first line.
    void stop_at_start() { stops_at_start_ = true; }

    // These may be called from the event loop's callbacks.
    void on_report(core::RuntimeReport report);
    void interrupt(ProcessNumber number);
    void freeze();
    void cancel_compilers();
    [[nodiscard]] ProcessNumber number_in_view() const { return in_view_; }
    // These give null if there is none.
    [[nodiscard]] Process* in_view() const { return find(in_view_); }
    [[nodiscard]] Process* find(ProcessNumber number) const;
    [[nodiscard]] Process* find(core::ProcessId pid) const;
    [[nodiscard]] std::vector<Attachment*> attachments() const;

    [[nodiscard]] bool is_empty() const { return processes_.empty(); }
    // Whether there is a stop to show, or a debugger has yet to say what became of its process.
    [[nodiscard]] bool has_unfinished_business() const;
    [[nodiscard]] bool has_news() const;
    void advance();
    void apply_breakpoints();

    // With one view, also every other process whose stop the user has seen.
    void resume(ProcessNumber number);

    // See request::ViewProcess.
    bool bring_into_view(ProcessNumber number);

    std::vector<ProcessSummary> list();

    // How many the stopped process with the most has ever loaded.
    [[nodiscard]] std::size_t most_libraries_at_a_stop() const;
    // Of all that there have been.
    [[nodiscard]] RunHistory history() const;

    // What is left runs on without us, or is killed.
    void let_go();
    void kill_all();

private:
    Process& add(core::DebugTarget target, std::optional<int> rank);
    [[nodiscard]] bool is_serving_user() const;
    [[nodiscard]] bool is_stopped() const { return in_view() != nullptr && in_view()->is_at_shown_stop(); }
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
    void notice_own_stop();
    void forget_ended();
    void forget(Process& process);

    AttachmentContext context_;
    DebuggerSource& debuggers_;
    const core::CleanupProcess& cleanup_;
    FollowOptions options_;
    RunHistory& history_;
    int& stops_shown_;
    std::map<ProcessNumber, std::unique_ptr<Process>> processes_;
    core::RankWatch ranks_;
    std::deque<core::RuntimeReport> starting_;
    std::set<ProcessNumber> leaving_;       // Those that stopped, and turned out to be other ranks.
    std::set<core::ProcessId> unfollowed_;  // Other ranks, which must still end with us.
    core::EventLoop::Watch sweeping_;
    core::EventLoop::Watch reminding_;
    int last_number_ = 0;
    ProcessNumber in_view_{};   // With a view for each process, the first.
    bool is_view_free_ = true;  // False from a stop until `continue`, so that no other stop cuts into a step.
    bool is_launched_ = true;
    bool stops_at_start_ = false;
    bool is_sweep_due_ = false;
    bool has_told_of_timeouts_ = false;
};

}  // namespace pycudadbg::gdb
