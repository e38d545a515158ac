#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gdb/control/base_plan.hpp"
#include "gdb/control/loader_plan.hpp"
#include "gdb/control/plan_stack.hpp"
#include "gdb/target/debugger_commands.hpp"
#include "gdb/target/runtime_reports.hpp"

namespace pycudadbg::gdb {

// One debugger on one process. It owns the parts that do the work, and the plans that say what each stop means.
class Attachment {
public:
    enum class State { running, stopped, ended };

    // The debugger has attached, and may have found the GPU `driver` as it did. One of the next two must follow.
    Attachment(const AttachmentContext& context, ProcessParts& process, std::unique_ptr<MiClient> debugger,
               core::LibraryPointer driver);

    // The reports are those that the process is waiting on. Without a stop, it runs on.
    void take_over(std::deque<core::RuntimeReport>& reports, std::optional<StopCause> stop);
    // For one that has left a core file. `record` may be empty.
    void open_core(LaunchRecord record);
    // Takes out the breakpoints and lets the process run on, whatever state it and the debugger are in.
    void detach();
    // Once the debugger is lost: leaves with the process what the next one needs.
    void abandon();

    [[nodiscard]] core::ProcessId pid() const { return process_.target.live_pid(); }
    // An expression that had to be left unfinished has set it running.
    [[nodiscard]] State state() const {
        return state_ == State::stopped && debugger_->is_running() && !is_evaluating_ ? State::running : state_;
    }
    [[nodiscard]] bool has_news() const { return debugger_->has_news() || has_died_at_stop(); }
    // Handles what the debugger has reported, and does not wait for more.
    void advance();

    // These may be called from the event loop's callbacks.
    void on_report(const core::RuntimeReport& report) { reports_.answer(report, is_serving_user()); }
    [[nodiscard]] bool is_serving_user() const { return debugger_->is_serving_user() || is_evaluating_; }
    Interrupter& interrupter() { return interrupter_; }

    // The rest need a stop.
    void resume();
    void step(StepKind kind, int count);
    void move(request::Move::Kind kind, std::string_view argument);

    void apply_breakpoints() { resolvers_.sync(); }
    void ignore_breakpoint(int number, int count);
    Selection& selection() { return selection_; }
    Values& values() { return values_; }
    DebuggerCommands& commands() { return commands_; }
    std::vector<ThreadSummary> list_threads();
    void give_python_names(std::vector<ThreadSummary>& threads) const;
    [[nodiscard]] std::vector<LibrarySummary> list_libraries() const;

private:
    protocol::Answer meet_libraries();
    void open_host_core(const core::CoreFile& file);
    void open_gpu_core(const core::Path& file);
    Motion first_motion();
    Fields call_agent(Fields request);
    void announce(StopCause cause);
    void on_warning(std::string_view words);
    void on_end(const Stop& stop);
    [[nodiscard]] bool has_overtaken_kernel(StopReason reason);
    [[nodiscard]] bool has_died() const;
    [[nodiscard]] bool has_died_at_stop() const { return state_ == State::stopped && has_died(); }

    AttachmentContext context_;
    ProcessParts& process_;
    std::unique_ptr<MiClient> debugger_;
    core::LibraryPointer driver_;
    State state_ = State::stopped;
    bool is_evaluating_ = false;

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
    SafePoints safe_points_;
    EntryTraps traps_;
    Stepper stepper_;
    GlueKernels glue_kernels_;
    Resolvers resolvers_;
    PlanParts parts_;

    BasePlan base_plan_;
    SignalPlan signal_plan_;
    StepPlan step_plan_{parts_};
    BreakpointPlan breakpoint_plan_{parts_};
    RuntimePlan runtime_plan_{parts_, breakpoint_plan_, step_plan_};
    LoaderPlan loader_plan_;
    PlanStack plans_;

    DebuggerCommands commands_;
    RuntimeReports reports_;
};

}  // namespace pycudadbg::gdb
