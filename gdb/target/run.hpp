#pragma once

#include <optional>
#include <variant>

#include "core/launch/launch.hpp"
#include "core/process/cleanup_process.hpp"
#include "core/replay/replay.hpp"
#include "gdb/target/process_tree.hpp"

namespace pycudadbg::gdb {

// One execution of a job's program, with its processes and their debuggers.
class Run {
public:
    // What it is given by the job, which outlives it.
    struct Context {
        core::EventLoop& loop;
        ExchangeLog& log;
        core::UserCode& user_code;
        Breakpoints& breakpoints;
        const Listener& front_end;
        int& stops_shown;
        std::shared_ptr<CubinCache> cubins = std::make_shared<CubinCache>();
    };

    // Builds the program if it is asked to, and checks that it can be debugged, or throws core::Error.
    Run(const Context& context, JobOptions options);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

    void start(bool stops_at_start);

    // Handles what has happened. Says how it ended, if it now has.
    std::optional<Exited> advance();

    // Ends a launched program, and lets an attached one run on.
    void leave();

    // What is wrong with the run as a whole, once it is over. False if that leaves no more to be said of breakpoints.
    bool explain(const Exited& exited);

    [[nodiscard]] const JobOptions& options() const { return options_; }
    [[nodiscard]] bool is_attached() const { return std::holds_alternative<core::ProcessId>(options_.program); }
    [[nodiscard]] bool is_launched() const { return launch_.has_value(); }
    [[nodiscard]] bool has_ended() const { return has_ended_; }
    [[nodiscard]] bool has_begun() const {
        return is_attached() || !processes_->is_empty() || !history_.libraries.empty();
    }
    [[nodiscard]] std::optional<core::ProcessId> program() const;
    [[nodiscard]] core::ProcessId process_group() const { return cleanup_.group(); }
    // What relative paths are taken from.
    [[nodiscard]] core::Path folder() const;
    ProcessTree& processes() { return *processes_; }
    RunHistory& history() { return history_; }

    // After a change to the job's breakpoints.
    void apply_breakpoints();

    void send_signal(int signal) const;
    void publish(const Event& event);

private:
    core::CleanupProcess::Duties duties_if_killed();
    void prepare_launch(const core::LaunchOptions& options);
    void prepare_replay(const core::LaunchOptions& surroundings);
    void prepare_attach(core::ProcessId pid);
    void prepare_post_mortem(const core::DebugTarget& target);
    void on_report(core::RuntimeReport report);
    void on_suspend_key();

    Context job_;
    JobOptions options_;
    Listener listener_ = [this](const Event& event) { publish(event); };
    core::DebugFileLocator debug_files_;
    core::PrivateFolder folder_;
    // It exists while an attached program runs with no breakpoint. Our cleanup process cannot see our memory change.
    core::Path free_run_marker_ = folder_.reserve("runs-free");
    bool was_running_free_ = false;                 // In the cleanup process, when we died.
    std::unique_ptr<core::JoiningFolder> joining_;  // Null unless an attached program is to get the agent.
    core::CleanupProcess cleanup_;
    DebuggerSupply debuggers_;
    std::unique_ptr<core::Replay> replay_;  // Null unless it is one.
    std::optional<core::Launch> launch_;
    RunHistory history_;
    std::optional<ProcessTree> processes_;
    Blocking blocking_ = Blocking::none;
    bool is_group_suspended_ = false;
    bool has_ended_ = false;
};

}  // namespace pycudadbg::gdb
