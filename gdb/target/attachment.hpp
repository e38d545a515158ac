#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/launch/runtime_link.hpp"
#include "gdb/api/events.hpp"
#include "gdb/breakpoints/sites.hpp"
#include "gdb/control/glue_kernels.hpp"
#include "gdb/control/interrupter.hpp"
#include "gdb/control/stepper.hpp"
#include "gdb/mi/debugger_supply.hpp"
#include "gdb/mi/warnings.hpp"
#include "gdb/stack/focus.hpp"
#include "gdb/symbols/loader_watch.hpp"
#include "gdb/target/command_guard.hpp"
#include "gdb/values/values.hpp"

namespace pycudadbg::gdb {

// What a job shares among its attachments.
struct AttachmentContext {
    core::EventLoop& loop;
    DebuggerSupply& debuggers;
    const core::CleanupProcess& cleanup;
    core::PrivateFolder& folder;
    core::DebugFileLocator& debug_files;
    core::UserCode& user_code;
    Breakpoints& breakpoints;
    const Listener& listener;
    Blocking blocking = Blocking::none;

    // These are one process's.
    ProcessLabel label{};
    bool may_use_gpu = true;
};

// What a process keeps from one debugger to the next.
struct ProcessParts {
    ProcessParts(const AttachmentContext& context, core::DebugTarget debug_target)
        : target(std::move(debug_target)),
          libraries(target.live_pid(), context.debug_files),
          agent(target.live_pid(), context.breakpoints, context.user_code, libraries, context.listener),
          patches(libraries, context.user_code, target.live_pid()) {}

    core::DebugTarget target;
    core::Libraries libraries;
    Agent agent;
    PatchLedger patches;
    bool has_runtime = true;
    std::unique_ptr<core::CallLogReader> call_log;
    std::map<int, int> ignore_counts;      // By breakpoint, the hits that the last debugger had yet to skip.
    std::optional<core::Address> lost_at;  // Once one is lost: where the stop was that it had told of, or null.
    std::shared_ptr<core::Tracer> tracer;
};

struct ThreadSummary {
    ThreadNumber number{};
    ThreadIdentity identity;
    std::optional<core::Frame> frame;  // The user's innermost, else the innermost.
};

struct LibrarySummary {
    core::LibraryPointer library;
    bool has_symbols_read = false;
};

// One debugger on one process. It owns the parts that do the work, and decides what each stop means.
class Attachment {
public:
    enum class State { running, stopped, ended };

    // Attaches. One of the next two must follow.
    Attachment(const AttachmentContext& context, ProcessParts& process);

    // The reports are those that the process is waiting on. Without a stop, it runs on.
    void take_over(std::deque<core::RuntimeReport>& reports, std::optional<StopCause> stop);

    // For one that has left a core file. `record` may be empty.
    void open_core(Stacks::LaunchRecord record);

    // Takes out the breakpoints and lets the process run on, whatever state it and the debugger are in.
    void detach();

    // Once the debugger is lost: leaves with the process what the next one needs.
    void abandon();

    [[nodiscard]] core::ProcessId pid() const { return pid_; }
    // An expression that had to be left unfinished has set it running.
    [[nodiscard]] State state() const {
        return state_ == State::stopped && debugger_.is_running() && !requests_.is_running() ? State::running : state_;
    }
    [[nodiscard]] bool has_news() const;

    // Handles what the debugger has reported, and does not wait for more.
    void advance();

    // These may be called from the event loop's callbacks.
    void on_report(const core::RuntimeReport& report);
    [[nodiscard]] bool is_serving_user() const { return debugger_.is_serving_user() || requests_.is_running(); }
    Interrupter& interrupter() { return interrupter_; }

    // The rest need a stop.
    void resume();
    void resume_unless_killed();
    void step(StepKind kind, int count);
    void run_until(std::string_view command);
    void step_instructions(std::string_view command);
    void resume_with_signal(std::string_view signal);
    void jump(std::string_view location);
    void pop_frame(std::string_view value);
    void apply_breakpoints();
    void ignore_breakpoint(int number, int count) { sites_.ignore(number, count); }
    Focus& focus() { return focus_; }
    Values& values() { return values_; }
    std::vector<ThreadSummary> list_threads();
    [[nodiscard]] std::map<core::OsThreadId, std::string> python_thread_names() const;
    [[nodiscard]] std::vector<LibrarySummary> list_libraries() const;
    std::vector<View> running_kernels();
    std::vector<std::string> complete(std::string_view line);

    // Hands a command to the debugger, unless it would run the program.
    void pass_through(std::string_view command);

    // The same for one whose arguments are expressions.
    void pass_expressions(std::string_view command, std::string_view arguments);

private:
    struct Fault {
        std::string signal;
        core::Address pc;
    };

    protocol::Answer meet_libraries();
    void open_host_core(const core::CoreFile& file);
    void open_gpu_core(const core::Path& file);
    std::string first_resume();
    void consult_call_log();
    void require_alive() const;
    protocol::Answer answer_to(const core::RuntimeReport& report);
    protocol::Answer on_call_log_offered(const core::RuntimeReport& report);
    protocol::Answer on_cuda_error(const core::RuntimeReport& report);
    protocol::Answer on_library(const core::RuntimeReport& report);
    protocol::Answer on_sanitizer_error(const core::RuntimeReport& report);
    void prepare_for_command();
    void pass(std::string_view command, const std::function<Reply()>& ask);
    void run_by_command(std::string_view command);
    void require_compiled_code_on_top(std::string_view command);
    void choose_launches_to_block();
    void stop_for_good();
    void show_interrupted(const std::optional<GpuThread>& gpu, std::string detail = {});
    void on_exit(const MiValue& stop);
    void on_record(const MiRecord& record);
    void on_stop(const MiValue& stop);
    void on_signal(const MiValue& stop);
    void on_gpu_fault(const MiValue& stop);
    std::string meaning_of_signal(const MiValue& stop);
    void on_breakpoint(const MiValue& stop, int debugger_number);
    void on_step(const MiValue& stop);
    void on_python_stop(ThreadNumber thread, PythonStop stop);
    void on_hit(int number, std::string detail);
    void on_throw();
    void on_entry_trap(ThreadNumber thread, core::Address trap);
    void end_step_unless(bool goes_on);
    bool may_pass_in_expression(const MiRecord& record);
    void auto_continue();
    void announce(StopCause cause);
    [[nodiscard]] bool has_overtaken_kernel(StopReason reason);
    [[nodiscard]] bool is_runtime_trap(const MiValue& stop) const;
    bool has_ended(ThreadNumber thread);
    [[nodiscard]] bool has_died() const;

    AttachmentContext context_;
    const core::DebugTarget& target_;
    core::ProcessId pid_;
    core::Libraries& libraries_;
    ProcessParts& process_;
    std::optional<DriverInUse> driver_;
    std::unique_ptr<MiClient> own_debugger_;
    MiClient& debugger_ = *own_debugger_;
    Threads threads_;
    Symbols symbols_;
    Warnings warnings_;
    GpuFence fence_;
    Conditions conditions_;
    BreakpointSites sites_;
    Stacks stacks_;
    Focus focus_;
    Interrupter interrupter_;
    Agent& agent_;
    SafePoints safe_points_;
    EntryTraps traps_;
    Stepper stepper_;
    PythonRequests requests_;
    Values values_;
    CommandGuard guard_;
    GlueKernels glue_kernels_;
    std::optional<LoaderWatch> loader_watch_;
    std::unique_ptr<core::CallLogReader>& call_log_ = process_.call_log;
    std::map<core::OsThreadId, StopCause> reported_stops_;  // Of threads that are about to trap.

    State state_ = State::stopped;
    std::optional<Fault> last_fault_;
    core::Address stop_address_;
    std::string returned_value_;
    protocol::Answer owed_answer_ = protocol::Answer::proceed;
    bool has_seen_coming_signal_ = false;  // The crash handler raises it again.
    bool is_greeting_driver_ = false;
    bool has_explained_failed_launch_ = false;
};

}  // namespace pycudadbg::gdb
