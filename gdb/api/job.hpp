#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gdb/breakpoints/line_anchors.hpp"
#include "gdb/target/run.hpp"

namespace pycudadbg::gdb {

// A program and its debugging. Front ends make requests of it, and hear events from it. Of a launched
// program it follows every Python process. Requests are for the one in focus.
class Job {
public:
    using State = Attachment::State;

    // Checks that the program can be debugged, or throws core::Error. A launched one ends with the job.
    Job(core::EventLoop& loop, JobOptions options, Listener listener);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;

    void start();

    // Starts a launched program again, by default as before. If it cannot be built or run, the old one stays.
    void restart(std::optional<JobOptions> options = std::nullopt);
    // Whether they leave as it is all that outlives a run: the project, whose code is whose, and the log.
    [[nodiscard]] bool can_restart_with(const JobOptions& options) const;

    // Handles what has happened, and does not wait for more: that is the event loop's part.
    State advance();
    [[nodiscard]] bool has_news() const;

    [[nodiscard]] State state() const;
    [[nodiscard]] bool is_attached() const { return run_->is_attached(); }
    [[nodiscard]] bool is_launched() const { return run_->is_launched(); }
    [[nodiscard]] core::ProcessId process_group() const { return run_->process_group(); }

    [[nodiscard]] std::optional<core::ProcessId> debugged_process() const;
    [[nodiscard]] bool controls_python() const {
        return run_->processes().focus() != nullptr && run_->processes().focus()->controls_python();
    }
    ProcessTree& processes() { return run_->processes(); }

    // As interrupt(), but if no Python has started yet, the first to start is stopped.
    void pause();

    // What relative paths are taken from.
    [[nodiscard]] core::Path folder() const;

    // These may be called from the event loop's callbacks.
    void interrupt();
    void cancel_command();
    void freeze();
    void send_signal(int signal) const { run_->send_signal(signal); }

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
    [[nodiscard]] Attachment* focused_attachment() const;
    [[nodiscard]] core::Path find_source(const core::Path& tail) const;
    void renew_breakpoints();
    void conclude(const Exited& exited);

    Listener front_end_;
    ExchangeLog log_;
    core::UserCode user_code_;
    Breakpoints breakpoints_;
    Run::Context context_;
    LineAnchors anchors_;
    std::unique_ptr<Run> run_;

    // By breakpoint: how many libraries had been loaded, and the reason then.
    std::map<int, std::pair<std::size_t, std::optional<std::string>>> unbound_reasons_;
};

}  // namespace pycudadbg::gdb
