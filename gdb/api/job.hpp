#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/launch/launch.hpp"
#include "core/process/cleanup_process.hpp"
#include "gdb/target/process_tree.hpp"

namespace pycudadbg::gdb {

struct PostMortem {
    core::DebugTarget target;
    core::Path project{};  // By default, that of the script that it ran.
    Stacks::LaunchRecord launch_record{};
};

struct JobOptions {
    // What to launch, the process to attach to, or what is left of one.
    std::variant<core::LaunchOptions, core::ProcessId, PostMortem> program;
    std::string debugger = "auto";
    std::vector<std::string> user_code{};
    std::vector<core::Path> symbol_files{};
    core::Path log{};

    FollowOptions following{};
    ExceptionFilters filters{};
    bool block_launches = true;
    bool stop_at_start = false;
    bool explains_unreached = true;  // At the end, also breakpoints that had code and were never hit.
    // Without a group of its own, a launched program shares the launcher's place on a terminal.
    bool own_process_group = true;
    // Run in another process, in which only the descriptor given here is still open.
    std::function<void()> if_launcher_dies = [] {};
    int descriptor_if_launcher_dies = -1;
};

// A program and its debugging. Front ends make requests of it, and hear events from it. Of a launched
// program it follows every Python process. Requests are for the one in focus.
class Job {
public:
    using State = Attachment::State;

    // Checks that the program can be debugged, or throws core::FatalError.
    Job(core::EventLoop& loop, JobOptions options, Listener listener);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    // Ends a launched program, and lets an attached one run on.
    ~Job();

    void start();

    // Handles what has happened, and does not wait for more: that is the event loop's part.
    State advance();
    [[nodiscard]] bool has_news() const;

    [[nodiscard]] State state() const;
    [[nodiscard]] bool is_attached() const { return std::holds_alternative<core::ProcessId>(options_.program); }
    [[nodiscard]] bool is_launched() const { return launch_.has_value(); }
    [[nodiscard]] core::ProcessId process_group() const { return cleanup_.group(); }

    [[nodiscard]] std::optional<core::ProcessId> debugged_process() const;
    [[nodiscard]] bool controls_python() const {
        return processes_->focus() != nullptr && processes_->focus()->controls_python();
    }
    ProcessTree& processes() { return *processes_; }

    // As interrupt(), but if no Python has started yet, the first to start is stopped.
    void pause();

    // What relative paths are taken from.
    [[nodiscard]] core::Path folder() const;

    // These may be called from the event loop's callbacks.
    void interrupt();
    void cancel_command();
    void freeze();
    void send_signal(int signal) const;

    // Ends a launched program, as if by the signal if there is one, or detaches.
    void quit(int signal = 0);

    // Lets go every process whose stop has been shown.
    void resume();

    // Drops the breakpoints and resumes, or detaches.
    void run_to_end();

    [[nodiscard]] const Breakpoints& breakpoints() const { return breakpoints_; }
    // These hold a running program for a moment.
    const Breakpoint& add_breakpoint(Breakpoint wanted);
    void change_breakpoints(const std::function<void(Breakpoints&)>& change);

    // Nothing if it has code to stop at, or will have as soon as that runs.
    std::optional<std::string> why_unbound(const Breakpoint& breakpoint);

    // The user's source files, as far as they are known.
    [[nodiscard]] std::vector<core::Path> sources() const;

    // Throws core::RequestError unless the program is stopped.
    Attachment& attachment();

private:
    void prepare_launch(const core::LaunchOptions& options);
    void prepare_attach(core::ProcessId pid);
    void prepare_post_mortem(const core::DebugTarget& target);
    [[nodiscard]] Attachment* focused_attachment() const;
    [[nodiscard]] bool has_run() const {
        return is_attached() || !processes_->is_empty() || !history_.libraries.empty();
    }
    void on_suspend_key();
    void publish(const Event& event);
    void leave();
    void conclude(const Exited& exited);

    core::EventLoop& loop_;
    JobOptions options_;
    Listener front_end_;
    Listener listener_ = [this](const Event& event) { publish(event); };
    ExchangeLog log_;
    core::UserCode user_code_;
    core::DebugFileLocator debug_files_;
    Breakpoints breakpoints_;

    core::PrivateFolder folder_;
    core::CleanupProcess cleanup_;
    DebuggerSupply debuggers_;
    std::optional<core::Launch> launch_;
    RunHistory history_;
    std::optional<ProcessTree> processes_;

    // By breakpoint: how many libraries had been loaded, and the reason then.
    std::map<int, std::pair<std::size_t, std::optional<std::string>>> unbound_reasons_;
    Blocking blocking_ = Blocking::none;
    bool is_group_suspended_ = false;
    bool has_ended_ = false;
};

}  // namespace pycudadbg::gdb
