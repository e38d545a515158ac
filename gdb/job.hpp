#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/build/swap.hpp"
#include "core/process/guardian.hpp"
#include "core/process/runtime_link.hpp"
#include "core/process/signals.hpp"
#include "core/python/target.hpp"
#include "gdb/never_hit.hpp"
#include "gdb/session.hpp"

namespace pycudadbg::gdb {

enum class DebugBuildUse { never, if_current, build_first };

struct JobOptions {
    core::Target target;
    std::string python;
    std::string debugger = "auto";
    core::Path folder;
    core::Environment environment;
    std::vector<std::string> user_code;
    std::vector<core::Path> symbol_files;
    core::Path log;
    DebugBuildUse debug_build = DebugBuildUse::if_current;
    core::Path project;  // Whose debug build; by default the project around `folder`.

    bool block_launches = true;
    bool stop_at_entry = false;
    bool stdout_to_stderr = false;
    // Without a group of its own, the program shares the launcher's place on a terminal.
    bool own_process_group = true;
    // Run in another process, in which only the descriptor given here is still open.
    std::function<void()> if_launcher_dies = [] {};
    int descriptor_if_launcher_dies = -1;
};

// A launched program and its debugging. Front ends make requests of it, and hear events from it.
// It debugs one Python process at a time: the first to start, and when that ends, the next.
class Job {
public:
    using State = Session::State;

    // Checks that the program can be run and debugged, or throws core::Failure.
    Job(core::EventLoop& loop, JobOptions options, Listener listener);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    // Ends the program, if it has not ended.
    ~Job();

    void start();

    // Handles what has happened, and does not wait for more: that is the event loop's part.
    State advance();
    [[nodiscard]] bool has_news() const;

    [[nodiscard]] State state() const;
    [[nodiscard]] core::ProcessId process_group() const { return guardian_.group(); }
    [[nodiscard]] const core::Path& folder() const { return options_.folder; }

    // These may be called from the event loop's callbacks.
    void interrupt();
    void freeze();
    void send_signal(int signal) const;

    // Ends the program. With a signal, the job's status is as if that had ended it.
    void quit(int signal = 0);

    // Drops the breakpoints and resumes.
    void run_to_end();

    [[nodiscard]] const Breakpoints& breakpoints() const { return breakpoints_; }
    const Breakpoint& add_breakpoint(Location location, bool temporary);
    void change_breakpoints(const std::function<void(Breakpoints&)>& change);

    // The user's source files, as far as they are known.
    [[nodiscard]] std::vector<core::Path> sources() const;

    // Throws core::Refusal unless the program is stopped.
    Session& session();

private:
    void use_debug_build();
    void on_report(core::RuntimeReport report);
    void on_suspend_key();
    void publish(const Event& event);
    void begin_session(const core::RuntimeReport& start);
    void end_session();
    void kill_everything();
    void conclude(const Exited& exited);

    core::EventLoop& loop_;
    JobOptions options_;
    Listener front_end_;
    Listener listener_ = [this](const Event& event) { publish(event); };
    core::Command command_;
    ExchangeLog log_;
    core::UserCode user_code_;
    core::Twins twins_;
    Breakpoints breakpoints_;

    core::Signals child_signals_;
    core::PrivateFolder folder_;
    core::Guardian guardian_;
    DebuggerSettings debugger_;
    core::RuntimeLink runtime_;
    std::optional<core::Swap> swap_;
    std::optional<core::Child> program_;
    std::unique_ptr<Session> session_;

    std::deque<core::RuntimeReport> waiting_pythons_;
    RunHistory history_;
    bool launches_block_ = false;
    bool is_group_suspended_ = false;
    bool has_ended_ = false;
};

}  // namespace pycudadbg::gdb
