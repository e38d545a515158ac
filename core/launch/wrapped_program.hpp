#pragma once

#include "core/launch/launch.hpp"
#include "core/process/cleanup_process.hpp"

namespace pycudadbg::core {

struct WrapperOptions {
    LaunchOptions launch;
    std::vector<std::string> user_code{};
    // Then a signal for our whole group reaches the program once, through us. On a terminal it must share our group.
    bool own_process_group = true;
    // For a front end that has work of its own meanwhile. It is asked after each event, and false kills the program.
    std::shared_ptr<EventLoop> loop = std::make_shared<EventLoop>();
    std::function<bool(ProcessId program)> goes_on = [](ProcessId /*program*/) { return true; };
    std::function<void()> if_launcher_dies = [] {};  // Run in another process.
};

// A program that runs as it would alone while we watch it. Our signals are passed on, and no failure of ours ends it.
class WrappedProgram {
public:
    // Checks that the program can be run, or throws FatalError.
    WrappedProgram(const WrapperOptions& options, std::function<void(RuntimeReport)> on_report, FindingSink report);

    Launch& launch() { return launch_; }
    PrivateFolder& folder() { return folder_; }

    // It is called before SIGTERM is passed on.
    void before_termination(std::function<void()> look) { last_look_ = std::move(look); }

    // For when what is launched is not the program, but a tool that runs it.
    void send_signals_to(ProcessId pid) { signalled_ = pid; }

    void wake_every(std::chrono::milliseconds period) {
        waking_ = loop_->every(period, [] {});
    }

    void wake_for_new_files_in(const Path& folder);

    // `look` is called after each event or waking, and a last time when the program has ended.
    ExitStatus run(const std::function<void(bool has_ended)>& look);

private:
    void attempt(const std::function<void()>& work);
    ExitStatus kill_all();
    void pass_on(Signals::Signal signal);

    FindingSink report_;
    bool own_process_group_;
    std::shared_ptr<EventLoop> loop_;
    std::function<bool(ProcessId)> goes_on_;
    PrivateFolder folder_;
    CleanupProcess cleanup_;
    Launch launch_;
    EventLoop::Watch waking_;
    Descriptor new_files_;
    EventLoop::Watch reading_new_files_;
    std::optional<ProcessId> signalled_;
    std::function<void()> last_look_ = [] {};
    bool has_failed_ = false;
};

}  // namespace pycudadbg::core
