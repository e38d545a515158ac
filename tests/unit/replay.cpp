#include "tests/unit/replay.hpp"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace pycudadbg::gdb {
namespace {

bool resumes(std::string_view command) { return command.starts_with("-exec-"); }

// How many frames are asked for depends on the process's memory, which is not recorded.
std::string_view gist_of(std::string_view command) {
    return command.starts_with("-stack-list-frames") ? core::split_word(command).first : command;
}

core::ProcessId start_held_process() {
    const pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
        execl("/bin/true", "true", nullptr);
        _exit(EXIT_FAILURE);
    }
    waitpid(pid, nullptr, 0);
    return core::ProcessId{pid};
}

}  // namespace

RecordedDebugger::RecordedDebugger(const core::DebuggerProgram& program, const std::string& transcript)
    : program_(program) {
    const std::string text = transcript.empty() ? "" : core::read_file(core::Path(TRANSCRIPTS) / transcript).value();
    bool is_answered = false;
    for (const std::string_view line : core::split(text, '\n')) {
        const auto [direction, words] = core::split_word(core::split_word(core::trim(line)).second);
        if (direction == ">") {
            exchanges_.push_back({std::string(words)});
            is_answered = false;
        } else if (direction == "<") {
            (is_answered ? exchanges_.back().afterwards : exchanges_.back().answer) += std::string(words) + '\n';
            is_answered = is_answered || words.starts_with(mi_token);
        }
    }
}

bool RecordedDebugger::play() {
    receive(unplayed_);
    return !std::exchange(unplayed_, {}).empty();
}

bool RecordedDebugger::was_sent(std::string_view command) const {
    return std::ranges::any_of(sent_, [&](const std::string& sent) { return sent.starts_with(command); });
}

void RecordedDebugger::send(std::string_view command) {
    sent_.emplace_back(command);
    const auto here = exchanges_.begin() + static_cast<std::ptrdiff_t>(stop_);
    const auto resume = std::ranges::find_if(here, exchanges_.end(), resumes, &Exchange::command);
    if (!resumes(command)) {
        const auto last_first = std::ranges::subrange(std::make_reverse_iterator(resume), exchanges_.rend());
        const auto found = std::ranges::find_if(
            last_first, [&](const Exchange& each) { return gist_of(each.command) == gist_of(command); });
        return receive(found != last_first.end() ? found->answer : fmt::format("{}^done\n", mi_token));
    }
    if (resume == exchanges_.end()) return receive(fmt::format("{}^running\n", mi_token));
    EXPECT_EQ(command, resume->command);
    stop_ = static_cast<std::size_t>(resume - exchanges_.begin()) + 1;
    unplayed_ = resume->afterwards;
    receive(resume->answer);
}

void RecordedDebugger::require_alive() {
    if (is_dead_) throw DebuggerLost(core::error("debugger.died", "it died", ""));
}

Replay::Replay() : pid_(start_held_process()) {}

Replay::~Replay() {
    process.reset();
    kill(core::number(pid_), SIGKILL);
    waitpid(core::number(pid_), nullptr, 0);
}

void Replay::start(const std::string& transcript, bool is_cuda) {
    transcript_ = transcript;
    program_.is_cuda = is_cuda;
    const Listener listener = [this](const Event& event) { note(event); };
    process.emplace(AttachmentContext{loop_, folder_, debug_files_, user_code_, breakpoints, listener},
                    static_cast<DebuggerSource&>(*this), core::DebugTarget(pid_), ProcessLabel{}, listener);
    process->join(false);
    process->advance();
}

std::string Replay::run_to_stop() {
    while (!process->is_stopped() && debugger->play()) process->advance();
    return take_events();
}

std::string Replay::take_events() { return core::join(std::exchange(events_, {}), "; "); }

std::unique_ptr<MiClient> Replay::start_for(core::ProcessId /*target*/,
                                            const std::vector<std::string>& /*first_commands*/,
                                            std::shared_ptr<core::Tracer>& /*tracer*/) {
    auto next = std::make_unique<RecordedDebugger>(program_, transcript_);
    debugger = next.get();
    ++debuggers_started;
    if (debuggers_to_die_at_once-- > 0) next->die();
    return next;
}

void Replay::note(const Event& event) {
    if (const auto* stopped = std::get_if<Stopped>(&event)) {
        view = stopped->view;
        const StopCause& cause = stopped->cause;
        const std::string why = cause.breakpoint                   ? fmt::format("breakpoint {}", *cause.breakpoint)
                                : cause.reason == StopReason::step ? "step"
                                                                   : cause.signal;
        events_.push_back(fmt::format("{} in {}:{}{}{}", why, view.frame().function, view.frame().line,
                                      cause.detail.empty() ? "" : ", ", cause.detail));
    } else if (const auto* message = std::get_if<Message>(&event)) {
        events_.emplace_back(core::trim(core::replace_all(message->text, std::to_string(core::number(pid_)), "N")));
    } else if (const auto* finding = std::get_if<core::Finding>(&event)) {
        if (!finding->code.starts_with("python.")) events_.emplace_back(finding->code);  // The stand-in has no Python.
    }
}

}  // namespace pycudadbg::gdb
