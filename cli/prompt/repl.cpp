#include "cli/prompt/repl.hpp"

#include <csignal>

namespace pycudadbg::cli {

using State = gdb::Job::State;

Repl::Repl(core::EventLoop& loop, gdb::Job& job, gdb::Listener show, const std::vector<std::string>& script,
           bool has_prompt)
    : loop_(loop),
      job_(job),
      show_(std::move(show)),
      console_(job),
      script_(script.begin(), script.end()),
      signals_(loop, {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN, SIGWINCH},
               [this](core::Signals::Signal signal) { on_signal(signal); }) {
    if (!has_prompt) return;
    editor_.emplace(loop, [this](std::string_view line) { return console_.complete(line); });
    console_.source_start_up_file();
}

void Repl::run() {
    job_.start();
    for (State state = job_.advance(); state != State::ended; state = job_.advance()) {
        if (ending_signal_) {
            job_.ask(gdb::request::Quit{*ending_signal_});
        } else if (std::exchange(is_suspend_due_, false)) {
            job_.freeze();
            raise(SIGSTOP);
        } else if (state == State::stopped) {
            act_on_stop();
        } else if (!job_.has_news()) {
            loop_.run_once();
        }
    }
}

void Repl::act_on_stop() {
    if (std::exchange(is_line_cancelled_, false)) console_.drop_pending_lines();
    if (console_.advance(show_)) return;
    if (!script_.empty()) {
        const std::string command = std::move(script_.front());
        script_.pop_front();
        console_.execute(command, show_);
    } else if (editor_) {
        prompt();
    } else {
        job_.ask(gdb::request::RunToEnd{});
    }
}

void Repl::prompt() {
    is_editing_ = true;
    const auto outcome = editor_->read(console_.is_in_block() ? "> " : "(pycudadbg) ", [this] {
        return is_line_cancelled_ || is_suspend_due_ || ending_signal_ || job_.has_news();
    });
    is_editing_ = false;

    if (outcome.kind == LineEditor::Outcome::Kind::end_of_input) job_.ask(gdb::request::Quit{});
    if (outcome.kind != LineEditor::Outcome::Kind::line) return;
    const std::string line = outcome.line.empty() ? repetition_ : outcome.line;
    repetition_ = console_.is_in_block() ? "" : gdb::Console::repetition(line);
    console_.execute(line, show_);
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
        job_.cancel_request(true);
    } else if (!signal.from_terminal) {
        job_.send_signal(signal.number);
    }
}

}  // namespace pycudadbg::cli
