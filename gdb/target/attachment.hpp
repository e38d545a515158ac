#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/ptrace/tracer.hpp"
#include "gdb/control/base_plan.hpp"
#include "gdb/control/condition_plan.hpp"
#include "gdb/control/loader_plan.hpp"
#include "gdb/control/plan_stack.hpp"
#include "gdb/control/yield_plan.hpp"
#include "gdb/python/agent_loader.hpp"
#include "gdb/target/debugger_commands.hpp"
#include "gdb/target/reach.hpp"
#include "gdb/target/runtime_reports.hpp"

namespace pycudadbg::gdb {

// One debugger on one process. It owns the parts that do the work, and the plans that say what each stop means.
class Attachment {
public:
    // Once it has yielded, the program is at rest and nothing is shown.
    enum class State { running, stopped, yielded, ended };

    // The debugger has attached, and may have found the GPU `driver` as it did. One of the next two must follow.
    Attachment(const AttachmentContext& context, ProcessParts& process, std::unique_ptr<MiClient> debugger,
               core::LibraryPointer driver);

    void adopt(const core::LibraryPointer& library, const SymbolFile& file) { symbols_.adopt(library, file); }
    // First of all, after a handover that carries a stop.
    void bring_back_thread();
    // The reports are those that the process is waiting on. Without a stop, it runs on.
    void take_over(std::deque<core::RuntimeReport>& reports, std::optional<StopCause> stop);
    // For one that has left a core file. `evidence` may be null.
    void open_core(EvidencePointer evidence);
    // Takes out the breakpoints and lets the process run on, whatever state it and the debugger are in.
    void detach();
    // Once the debugger is lost: leaves with the process what the next one needs.
    void abandon();

    // attachment_handover.cpp has these. They are for a process that has our runtime.
    [[nodiscard]] Reach reach() const {
        return debugger_->has_gpu() && context_.may_use_gpu ? Reach::gpu : Reach::host;
    }
    [[nodiscard]] Reach reach_needed();
    [[nodiscard]] std::uint64_t count_uses(Reach reach) const;
    // False if it takes another debugger, as it does once the GPU's driver is loaded.
    bool change_reach(Reach reach);
    void ask_to_yield() { yield_plan_.begin(); }
    // In place of resume(), as cuda-gdb reports no more stops once it has gone on from a fault. False if this is none.
    bool yield_at_fault();
    // The next three are for when it has.
    [[nodiscard]] bool was_interrupted() const { return was_interrupted_; }
    [[nodiscard]] bool is_in_kernel_of_last_stop();
    void go_on();
    // With a tracer, the program is kept for the next debugger, and so is the stop if one is shown.
    void leave(core::Tracer* tracer);

    [[nodiscard]] core::ProcessId pid() const { return process_.target.live_pid(); }
    // An expression that had to be left unfinished has set it running.
    [[nodiscard]] State state() const {
        return state_ == State::stopped && debugger_->is_running() && !is_evaluating_ ? State::running : state_;
    }
    [[nodiscard]] bool has_news() const { return debugger_->has_news() || has_died_at_stop(); }
    // Handles what the debugger has reported, and does not wait for more.
    void advance();

    // These may be called from the event loop's callbacks.
    void on_report(const core::RuntimeReport& report);
    [[nodiscard]] bool is_serving_user() const { return debugger_->is_serving_user() || is_evaluating_; }
    void stop_for(const ConditionTraps::Warp& warp);  // It may be asked again and again.
    Interrupter& interrupter() { return interrupter_; }

    // The rest need a stop.
    void resume();
    void step(const request::Step& step);
    void move(request::Move::Kind kind, std::string_view argument);

    void use_gpu() { debugger_->use_gpu(); }
    std::map<int, core::KernelIdentity> running_kernels() { return threads_.running_kernels(); }
    KernelSurvey survey_kernels();
    void apply_breakpoints() { resolvers_.sync(); }
    void ignore_breakpoint(int number, int count);
    Selection& selection() { return selection_; }
    Values& values() { return values_; }
    DebuggerCommands& commands() { return commands_; }
    std::vector<ThreadSummary> list_threads();
    void give_python_names(std::vector<ThreadSummary>& threads) const;
    [[nodiscard]] std::vector<LibrarySummary> list_libraries() const;
    [[nodiscard]] std::optional<core::Allocation> find_allocation(core::Address address) const;

private:
    protocol::Answer meet_libraries();
    void open_host_core(const core::CoreFile& file);
    void open_gpu_core(const core::Path& file);
    void stop_on_arrival(std::string detail);
    [[nodiscard]] std::optional<ThreadNumber> thread_to_stop_in_python();
    void take_up(const CarriedStop& stop);
    void answer_waiting(const core::RuntimeReport& report);
    void carry_stop();
    void tell_of_long_line(core::Address pc);
    void prepare_to_step(StepKind kind);
    void set_off(const Motion& motion);
    void note_running_kernels(StopReason reason);
    Motion first_motion();
    // attachment_evaluation.cpp has these.
    Fields call_agent(Fields request);
    void note_visitable_thread(StopReason reason);
    [[nodiscard]] bool can_visit(ThreadNumber thread) const { return thread == visitable_thread_; }

    void stop_if_refused(const std::function<void()>& work);
    void announce(StopCause cause);
    void on_warning(std::string_view words);
    void on_end(const Stop& stop);
    [[nodiscard]] bool has_died() const;
    [[nodiscard]] bool has_died_at_stop() const { return state_ == State::stopped && has_died(); }

    AttachmentContext context_;
    ProcessParts& process_;
    std::unique_ptr<MiClient> debugger_;
    core::LibraryPointer driver_;
    State state_ = State::stopped;
    bool is_evaluating_ = false;
    bool is_moving_ = false;  // By a command of the debugger's own.
    bool was_interrupted_ = false;
    std::string arrival_;  // The detail of the stop that `attach` begins with, until that has come.
    CarriedStop last_stop_;
    std::optional<ThreadNumber> visitable_thread_;
    std::map<int, core::KernelIdentity> kernels_at_last_stop_;
    std::uint64_t ends_at_last_stop_ = 0;
    std::chrono::steady_clock::time_point resumed_at_;

    Threads threads_{*debugger_};
    Symbols symbols_;
    Warnings warnings_;
    GpuFence fence_;
    Conditions conditions_;
    BreakpointSites sites_;
    Stacks stacks_;
    Selection selection_;
    Values values_;
    Interrupter interrupter_;
    AgentLoader agent_loader_;
    SafePoints safe_points_;
    EntryTraps traps_;
    Stepper stepper_;
    Resolvers resolvers_;
    PlanParts parts_;

    BasePlan base_plan_;
    SignalPlan signal_plan_;
    StepPlan step_plan_{parts_};
    BreakpointPlan breakpoint_plan_{parts_};
    RuntimePlan runtime_plan_{parts_, breakpoint_plan_, step_plan_};
    ConditionPlan condition_plan_{parts_, breakpoint_plan_};
    LoaderPlan loader_plan_;
    YieldPlan yield_plan_;
    PlanStack plans_;

    DebuggerCommands commands_;
    RuntimeReports reports_;
};

}  // namespace pycudadbg::gdb
