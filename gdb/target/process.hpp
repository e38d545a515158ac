#pragma once

#include <deque>
#include <memory>

#include "gdb/api/job.hpp"
#include "gdb/mi/debugger_supply.hpp"
#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {

// One Python process of a job. Until it needs a debugger it runs free, and its runtime is answered from here. If its
// debugger is lost, it gets another.
class Process {
public:
    // `listener` hears what its attachment has to say.
    Process(const AttachmentContext& shared, DebuggerSource& debuggers, core::DebugTarget target, ProcessLabel label,
            Listener listener);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    [[nodiscard]] core::ProcessId pid() const { return parts_.target.live_pid(); }
    [[nodiscard]] const ProcessLabel& label() const { return context_.label; }
    void set_rank(std::optional<int> rank) { context_.label.rank = rank; }
    [[nodiscard]] const core::Libraries& libraries() const { return parts_.libraries; }
    [[nodiscard]] bool controls_python() const { return parts_.agent.is_allowed(); }

    // Null while it has no debugger.
    [[nodiscard]] Attachment* attachment() const { return attachment_.get(); }
    [[nodiscard]] bool is_stopped() const { return attachment_ && attachment_->state() == Attachment::State::stopped; }
    [[nodiscard]] bool is_at_shown_stop() const { return is_stopped() && shown_stop && !unseen_stop; }
    // It needs no debugger's help, so the process may be running.
    [[nodiscard]] std::vector<ThreadSummary> list_threads() const;
    void drop_attachment();

    // One of these starts to follow it. A first process gets its debugger at once, and so does one that is joined.
    void follow(core::RuntimeReport start, bool stops_at_entry);
    void follow_fork_of(const Process& parent, core::RuntimeReport fork, bool may_wait);
    void join(bool stays_stopped);
    void open_core(LaunchRecord record);

    // It may be called from the event loop's callbacks. Unless it `may_wait`, the process goes on at once, though
    // a debugger is due.
    void on_report(core::RuntimeReport report, bool may_wait);

    void apply_breakpoints();

    // Stops it for the user, with a debugger if need be.
    void interrupt();

    [[nodiscard]] bool has_news() const { return attachment_ ? attachment_->has_news() : state_ != State::free; }

    // Attaches a debugger if one is due, and handles what that has reported.
    void advance();

    // A stop that the user has not been shown yet.
    struct UnseenStop {
        StopCause cause;
        bool is_from_lasting_breakpoint = false;
    };
    std::optional<UnseenStop> unseen_stop;
    std::optional<ShownStop> shown_stop;  // The last.

private:
    enum class State {
        free,       // It has no debugger, and needs none.
        attaching,  // It is to have one, for which its reports wait.
        attached,
        lost,  // As `attaching`, but the tracer has it meanwhile.
    };

    void want_debugger();
    void start_debugger();
    void attach();
    void on_debugger_lost(const core::Error& loss);
    void run_without_debugger();
    [[nodiscard]] bool holds_breakpoint(const core::Library& library) const;
    [[nodiscard]] bool holds_breakpoint() const;
    [[nodiscard]] bool is_drivers_helper() const;
    bool needs_debugger_for(const core::RuntimeReport& report);
    void answer_alone(const core::RuntimeReport& report);

    Listener listener_;
    DebuggerSource& debuggers_;
    AttachmentContext context_;
    ProcessParts parts_;
    std::shared_ptr<core::Tracer> tracer_;
    std::unique_ptr<Attachment> attachment_;
    State state_ = State::free;
    std::deque<core::RuntimeReport> waiting_;
    std::optional<StopCause> stop_due_;  // As soon as it has a debugger.
    int losses_in_a_row_ = 0;            // With no debugger getting as far as to take over.
    int losses_since_stop_ = 0;
    bool has_had_debugger_ = false;
};

}  // namespace pycudadbg::gdb
