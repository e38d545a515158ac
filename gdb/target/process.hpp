#pragma once

#include <deque>
#include <memory>

#include "gdb/api/job.hpp"
#include "gdb/mi/debugger_supply.hpp"
#include "gdb/symbols/read_ahead.hpp"
#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {

// One Python process of a job. It runs free, and its runtime is answered from here, until it needs a debugger. That one
// has no more reach than is needed, and leaves when none is. If it is lost, the process gets another.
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
    [[nodiscard]] FollowedSystems followed_systems() const { return parts_.kernels.jit_orders().followed_systems(); }
    [[nodiscard]] bool awaits_agent() const { return parts_.agent.is_awaited(); }
    [[nodiscard]] bool has_become_another_program() const;

    // Null while it has no debugger, or is changing it.
    [[nodiscard]] Attachment* attachment() const { return state_ == State::attached ? attachment_.get() : nullptr; }
    [[nodiscard]] bool is_stopped() const { return is_attached_and(Attachment::State::stopped); }
    [[nodiscard]] bool is_at_shown_stop() const { return is_stopped() && shown_stop && !unseen_stop; }
    // It needs no debugger's help, so the process may be running.
    [[nodiscard]] std::vector<ThreadSummary> list_threads() const;
    void drop_attachment();

    // One of these starts to follow it. One that is joined has a debugger throughout.
    void follow(core::RuntimeReport start, bool stops_at_entry);
    void follow_fork_of(const Process& parent, core::RuntimeReport fork, bool may_wait);
    void join(bool stays_stopped);
    void open_core(EvidencePointer evidence);

    // It may be called from the event loop's callbacks. Unless it `may_wait`, the process goes on at once, though
    // a debugger is due.
    void on_report(core::RuntimeReport report, bool may_wait);

    void apply_breakpoints();

    // Stops it for the user, with a debugger if need be.
    void interrupt();
    // Holds it until the next advance().
    void freeze();
    void conclude_checks() { parts_.kernels.nan_stops().conclude(); }
    void cancel_compiler() { parts_.kernels.conditions().cancel_compiler(); }

    // These are for a stop. The first keeps that stop, under a debugger that has the GPU.
    void take_gpu();
    void resume();

    [[nodiscard]] bool has_news() const;

    // Attaches, changes or dismisses its debugger if that is due, and handles what the debugger has reported.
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
        attaching,  // It is to have one, or another, for which its reports wait.
        attached,
        lost,  // As `attaching`, but the tracer has it meanwhile.
    };

    [[nodiscard]] bool is_attached_and(Attachment::State state) const {
        return attachment() != nullptr && attachment_->state() == state;
    }
    [[nodiscard]] Reach reach() const { return attachment() != nullptr ? attachment_->reach() : Reach::none; }
    [[nodiscard]] Reach fullest_reach() const;
    void start_following();
    void want(Reach reach);

    Reach reach_needed_for(const core::RuntimeReport& report);
    void route(core::RuntimeReport report, bool may_wait);
    void answer_alone(const core::RuntimeReport& report);
    [[nodiscard]] bool holds_breakpoint(const core::Library& library) const;
    [[nodiscard]] bool holds_breakpoint() const;
    [[nodiscard]] bool is_drivers_helper() const;

    // process_debuggers.cpp has the rest.
    void review();
    void attend_to_waiting_warps();
    void let_expression_pass_conditions();
    [[nodiscard]] Reach reach_due();
    void drain_gpu(bool is_wanted);
    [[nodiscard]] bool has_gpu_drained();
    void advance_debugger();
    void give_up_gpu();
    void change_debugger(Reach reach);
    void on_place_report(const core::RuntimeReport& report);
    void start_gpu_debugger_ahead();
    std::unique_ptr<MiClient> attach_now(std::unique_ptr<DebuggerProcess> debugger);
    void start_debugger(Reach reach);
    void attach();
    void end_handover();
    core::EventLoop::Watch keep_loader_free();
    void on_debugger_lost(const core::Error& loss);
    void run_without_debugger();
    [[nodiscard]] bool has_unseen_gpu_fault() const {
        return parts_.kernels.has_fault() && !parts_.crashes.has_gpu_fault;
    }

    Listener listener_;
    DebuggerSource& debuggers_;
    AttachmentContext context_;
    ProcessParts parts_;
    core::Path executable_;
    ReadAhead read_ahead_{context_.breakpoints, context_.user_code, context_.debug_files};
    std::unique_ptr<DebuggerProcess> reader_;              // The debugger that reads ahead, until it attaches.
    std::unique_ptr<DebuggerProcess> gpu_debugger_ahead_;  // Likewise, for a kernel's breakpoint.
    std::shared_ptr<core::Tracer> tracer_;
    std::unique_ptr<Attachment> attachment_;
    State state_ = State::free;
    Reach wanted_ = Reach::none;  // Until a debugger has it.
    std::deque<core::RuntimeReport> waiting_;
    std::optional<StopCause> stop_due_;  // As soon as it has a debugger.
    Linger host_linger_;
    Linger gpu_linger_;
    GpuDrain gpu_drain_;
    core::EventLoop::Watch reviewing_;
    std::optional<Linger::Clock::time_point> expression_held_since_;  // As far as we know, by a waiting warp.
    bool has_expression_passed_ = false;
    int losses_in_a_row_ = 0;  // With no debugger getting as far as to take over.
    int losses_since_stop_ = 0;
    bool has_started_ = false;  // Its own code has begun to run.
    bool is_change_due_ = false;
    bool is_frozen_ = false;
};

}  // namespace pycudadbg::gdb
