#pragma once

#include <deque>
#include <memory>

#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {

// One Python process of a job. Until it needs a debugger it runs free, and its runtime is answered from here.
class Process {
public:
    // `listener` hears what its attachment has to say.
    Process(const AttachmentContext& shared, core::DebugTarget target, ProcessLabel label, Listener listener);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;

    [[nodiscard]] core::ProcessId pid() const { return target_.live_pid(); }
    [[nodiscard]] const ProcessLabel& label() const { return context_.label; }
    void set_rank(std::optional<int> rank) { context_.label.rank = rank; }
    [[nodiscard]] const core::Libraries& libraries() const { return libraries_; }
    [[nodiscard]] bool controls_python() const { return agent_.is_allowed(); }

    // Null while it has no debugger.
    [[nodiscard]] Attachment* attachment() const { return attachment_.get(); }
    [[nodiscard]] bool is_stopped() const { return attachment_ && attachment_->state() == Attachment::State::stopped; }
    Attachment& attach();
    void drop_attachment();

    // One of these starts to follow it without a debugger.
    void follow(core::RuntimeReport start);
    void follow_fork_of(const Process& parent, core::RuntimeReport fork, bool may_wait);

    // It may be called from the event loop's callbacks. Unless it `may_wait`, the process goes on at once, though
    // a debugger is due.
    void on_report(core::RuntimeReport report, bool may_wait);

    void apply_breakpoints();

    // Stops it for the user, with a debugger if need be.
    void interrupt();

    [[nodiscard]] bool has_news() const { return attachment_ ? attachment_->has_news() : is_debugger_due_; }

    // Attaches a debugger if one is due, and handles what that has reported.
    void advance();

    // A stop that the user has not been shown yet.
    struct UnseenStop {
        StopCause cause;
        bool is_from_lasting_breakpoint = false;
    };
    std::optional<UnseenStop> unseen_stop;

private:
    [[nodiscard]] bool holds_breakpoint(const core::Library& library) const;
    [[nodiscard]] bool holds_breakpoint() const;
    [[nodiscard]] bool is_drivers_helper() const;
    bool needs_debugger_for(const core::RuntimeReport& report);
    void answer_alone(const core::RuntimeReport& report);

    Listener listener_;
    AttachmentContext context_;
    core::DebugTarget target_;
    core::Libraries libraries_;
    Agent agent_;
    std::unique_ptr<Attachment> attachment_;
    std::deque<core::RuntimeReport> waiting_;
    bool is_debugger_due_ = false;
    bool is_interrupt_due_ = false;
};

}  // namespace pycudadbg::gdb
