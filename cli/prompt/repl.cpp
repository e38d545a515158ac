#include "cli/prompt/repl.hpp"

#include <csignal>

#include "core/process/proc.hpp"

namespace pycudadbg::cli {

using State = gdb::Job::State;

Repl::Repl(core::EventLoop& loop, gdb::Job& job, gdb::Listener show, const std::vector<std::string>& script,
           bool has_prompt)
    : loop_(loop),
      job_(job),
      show_(std::move(show)),
      commands_(job, show_),
      script_(script.begin(), script.end()),
      signals_(loop, {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN, SIGWINCH},
               [this](core::Signals::Signal signal) { on_signal(signal); }) {
    if (has_prompt) editor_.emplace(loop, [this](std::string_view line) { return commands_.complete(line); });
}

void Repl::run() {
    job_.start();
    for (State state = job_.advance(); state != State::ended; state = job_.advance()) {
        if (ending_signal_) {
            job_.quit(*ending_signal_);
        } else if (std::exchange(is_suspend_due_, false)) {
            suspend();
        } else if (state == State::stopped) {
            act_on_stop();
        } else if (!job_.has_news()) {
            loop_.run_once();
        }
    }
}

void Repl::act_on_stop() {
    if (!script_.empty()) {
        const std::string command = std::move(script_.front());
        script_.pop_front();
        commands_.execute(command);
    } else if (editor_) {
        prompt();
    } else {
        job_.run_to_end();
    }
}

void Repl::prompt() {
    is_line_cancelled_ = false;
    is_editing_ = true;
    const auto outcome =
        editor_->read([this] { return is_line_cancelled_ || is_suspend_due_ || ending_signal_ || job_.has_news(); });
    is_editing_ = false;

    if (outcome.kind == LineEditor::Outcome::Kind::end_of_input) job_.quit();
    if (outcome.kind != LineEditor::Outcome::Kind::line) return;
    const std::string line = outcome.line.empty() ? repetition_ : outcome.line;
    repetition_ = gdb::Commands::repetition(line);
    commands_.execute(line);
}

void Repl::on_signal(core::Signals::Signal signal) {
    if (signal.number == SIGWINCH) {
        if (editor_) editor_->on_resize();
    } else if (signal.number == SIGTSTP || signal.number == SIGTTIN) {
        is_suspend_due_ = !job_.is_attached();  // That would hold someone else's program at its next import.
    } else if (signal.number == SIGINT && editor_) {
        is_line_cancelled_ = true;
        if (!is_editing_) job_.interrupt();
    } else if (!job_.is_launched() || ((signal.number == SIGTERM || signal.number == SIGHUP) && editor_)) {
        ending_signal_ = signal.number;
        // Again and again, as the debugger can miss it between two calls in the program.
        cancelling_ = loop_.every(std::chrono::milliseconds(50), [this] { job_.cancel_command(); });
    } else if (!signal.from_terminal) {
        job_.send_signal(signal.number);
    }
}

void Repl::suspend() {
    job_.freeze();
    // Until it has stopped, the program can read what is typed for the shell.
    if (const auto pid = job_.debugged_process())
        core::wait_while([&] { return !core::is_held_by_debugger(*pid); }, std::chrono::milliseconds(500));
    raise(SIGSTOP);
}

}  // namespace pycudadbg::cli
