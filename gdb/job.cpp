#include "gdb/job.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "core/doctor/ptrace.hpp"
#include "core/process/proc.hpp"
#include "core/text.hpp"

namespace pycudadbg::gdb {
namespace {

std::chrono::seconds debugger_patience() {
    constexpr int default_seconds = 30;
    const std::string text = core::Environment::current().get("PYCUDADBG_DEBUGGER_TIMEOUT");
    const int seconds = text.empty() ? default_seconds : core::parse_number<int>(text).value_or(0);
    if (seconds <= 0) {
        throw core::Failure(core::error("usage.invalid", fmt::format("PYCUDADBG_DEBUGGER_TIMEOUT is `{}`", text),
                                        "set it to a whole number of seconds, 1 or more"));
    }
    return std::chrono::seconds(seconds);
}

}  // namespace

Job::Job(core::EventLoop& loop, JobOptions options, Listener listener)
    : loop_(loop),
      options_(std::move(options)),
      front_end_(std::move(listener)),
      command_(core::command_for(options_.target, options_.python, options_.environment, options_.folder)),
      log_(options_.log),
      user_code_(core::find_project(options_.folder), options_.user_code),
      twins_(options_.symbol_files, user_code_.project(), listener_),
      child_signals_(loop, {SIGCHLD}, [](core::Signals::Signal /*signal*/) {}),  // It only wakes the loop.
      guardian_(loop, {.clean_up =
                           [this] {
                               options_.if_launcher_dies();
                               folder_.remove();
                           },
                       .descriptor_for_clean_up = options_.descriptor_if_launcher_dies,
                       .on_suspend_key = [this] { on_suspend_key(); }}),
      debugger_{core::choose_debugger(options_.debugger, options_.environment, folder_, listener_),
                debugger_patience()},
      runtime_(loop, folder_, [this](core::RuntimeReport report) { on_report(std::move(report)); }) {
    if (auto obstacle = core::obstacle_to_launch(core::PtracePolicy::current())) throw core::Failure(*obstacle);
    if (options_.target.kind == core::Target::Kind::script) {
        user_code_.claim(options_.folder / options_.target.words.front());
    }
    history_.had_cuda_debugger = debugger_.program.is_cuda;

    if (options_.debug_build != DebugBuildUse::never) use_debug_build();
    runtime_.inject_into(command_.environment);
    const std::string blocking = "CUDA_LAUNCH_BLOCKING";
    if (debugger_.program.is_cuda && options_.block_launches && command_.environment.get(blocking).empty()) {
        command_.environment.set(blocking, "1");
    }
    launches_block_ = command_.environment.get(blocking) == "1";
}

Job::~Job() {
    if (!has_ended_) kill_everything();
}

void Job::start() {
    core::Child::Setup setup{.inherit_descriptors = true};
    if (options_.own_process_group) setup.group = guardian_.group();
    if (options_.stdout_to_stderr) setup.streams[STDOUT_FILENO] = STDERR_FILENO;
    publish(Resuming{});
    try {
        program_.emplace(command_, setup);
    } catch (const std::system_error& problem) {
        throw core::Failure(core::cannot_launch(command_, problem));
    }
}

Job::State Job::advance() {
    while (!has_ended_) {
        if (session_) session_->advance();
        if (session_ && session_->state() == State::ended) end_session();
        if (waiting_pythons_.empty()) break;

        const core::RuntimeReport start = std::move(waiting_pythons_.front());
        waiting_pythons_.pop_front();
        if (session_) {
            ++history_.other_pythons;
        } else {
            begin_session(start);
        }
    }
    if (!has_ended_ && !session_ && program_) {
        if (const auto status = program_->try_wait()) conclude({*status});
    }
    return state();
}

bool Job::has_news() const { return !waiting_pythons_.empty() || (session_ && session_->has_news()); }

Job::State Job::state() const {
    if (has_ended_) return State::ended;
    return session_ && session_->state() == State::stopped ? State::stopped : State::running;
}

void Job::interrupt() {
    if (session_ && (session_->state() == State::running || session_->is_serving_user()))
        session_->interrupter().interrupt();
}

void Job::freeze() {
    if (session_ && session_->state() == State::running) session_->interrupter().freeze();
}

void Job::send_signal(int signal) const {
    if (program_) program_->signal(signal);
}

void Job::quit(int signal) {
    kill_everything();
    conclude({.status = {signal == 0 ? 0 : 128 + signal, signal}, .was_quit = true});
}

void Job::run_to_end() {
    try {
        change_breakpoints(&Breakpoints::drop_all);
        session().resume();
    } catch (const core::Refusal&) {
        if (!has_news()) throw;  // Otherwise it has been killed, which advance() will find.
    }
}

const Breakpoint& Job::add_breakpoint(Location location, bool temporary) {
    if (location.file.extension() == ".py") {
        throw core::Refusal(
            core::error("breakpoint.unsupported",
                        fmt::format("cannot break at {}: breakpoints in Python are not supported", describe(location)),
                        "break in the C++ or CUDA code that it calls; the stack will show this line"));
    }
    if (!location.file.empty()) user_code_.claim(location.file);
    const Breakpoint& breakpoint = breakpoints_.add({.location = std::move(location), .temporary = temporary});
    try {
        if (state() == State::stopped) session_->apply_breakpoints();
    } catch (const core::Refusal&) {
        breakpoints_.remove(breakpoint.number);
        throw;
    }
    return breakpoint;
}

void Job::change_breakpoints(const std::function<void(Breakpoints&)>& change) {
    change(breakpoints_);
    if (state() == State::stopped) session_->apply_breakpoints();
}

std::vector<core::Path> Job::sources() const {
    std::vector<core::Path> files;
    core::for_each_file_under(user_code_.project(), [&](const core::Path& file) {
        if (core::is_compiled_source(file) && user_code_.owns_source(file)) files.push_back(file);
    });
    return files;
}

Session& Job::session() {
    if (state() != State::stopped) throw refusal("the program is not stopped");
    return *session_;
}

void Job::use_debug_build() {
    const core::Path project = options_.project.empty() ? user_code_.project() : options_.project;
    if (!core::is_folder(project)) {
        throw core::Failure(core::error("launch.folder-not-found", fmt::format("{} is not a folder", project.string()),
                                        "give --project a folder that exists"));
    }
    const auto python = core::interpreter_of(options_.target, command_, options_.python);
    if (!python) return;
    swap_.emplace(core::BuildRequest{project, *python, options_.environment},
                  options_.debug_build == DebugBuildUse::build_first, folder_,
                  [this](const core::BuildEvent& event) { publish(as_event(event)); });
    swap_->inject_into(command_.environment);
}

void Job::on_report(core::RuntimeReport report) {
    if (swap_) swap_->report_run_time_builds();
    // A report that is dropped reads as "ignored".
    if (report.topic != protocol::Topic::python_started) {
        if (session_ && session_->pid() == report.pid) report.answer(session_->on_library(report));
    } else if (session_ && session_->is_serving_user()) {
        ++history_.other_pythons;  // The user's expression may be waiting for it.
    } else {
        waiting_pythons_.push_back(std::move(report));
    }
}

// On a terminal, Ctrl-C is made the suspend key: unlike SIGINT, that kills no worker.
void Job::on_suspend_key() {
    is_group_suspended_ = true;
    if (session_) return interrupt();
    // No Python is running, so the key means what it always does.
    killpg(core::number(guardian_.group()), SIGINT);
    publish(Resuming{});
}

void Job::publish(const Event& event) {
    front_end_(event);
    const bool lets_go = std::holds_alternative<Resuming>(event) || std::holds_alternative<Exited>(event);
    if (lets_go && std::exchange(is_group_suspended_, false)) killpg(core::number(guardian_.group()), SIGCONT);
}

void Job::begin_session(const core::RuntimeReport& start) {
    guardian_.adopt(start.pid);
    try {
        session_ = std::make_unique<Session>(SessionContext{loop_, debugger_, log_, folder_, twins_, user_code_,
                                                            breakpoints_, listener_, launches_block_},
                                             start.pid);
        session_->begin(start, std::exchange(options_.stop_at_entry, false));
    } catch (const core::Failure&) {
        // It was killed as we attached, which is no failure of ours.
        if (core::thread_states(start.pid).find_first_not_of('Z') == std::string::npos) {
            guardian_.release(start.pid);
            return end_session();
        }
        kill(core::number(start.pid), SIGKILL);  // Or it would run undebugged when its report is dropped.
        throw;
    }
}

void Job::end_session() {
    if (!session_) return;
    std::ranges::copy(session_->libraries().ever_loaded(), std::back_inserter(history_.libraries));
    const core::ProcessId pid = session_->pid();
    // Its debugger runs the event loop as it ends, and callbacks must find no session by then.
    std::exchange(session_, nullptr).reset();
    guardian_.release(pid);
    if (!has_ended_) publish(Resuming{});  // Whatever started that Python goes on.
}

void Job::kill_everything() {
    has_ended_ = true;
    if (session_) kill(core::number(session_->pid()), SIGKILL);
    send_signal(SIGKILL);
    guardian_.kill_group();
    end_session();  // A traced process cannot be reaped until its debugger lets go.
    if (program_) program_->kill_and_wait();
}

void Job::conclude(const Exited& exited) {
    has_ended_ = true;
    history_.was_cut_short = exited.was_quit || exited.status.signal != 0;
    if (history_.libraries.empty() && !history_.was_cut_short) {
        publish(
            core::warning("launch.no-python",
                          fmt::format("{} never started a Python that could be debugged", command_.program.string()),
                          "check that it does, that the interpreter is dynamically linked, and that nothing clears "
                          "LD_PRELOAD, LD_AUDIT or PYCUDADBG_SOCKET on the way"));
    } else {
        twins_.report_unused();
        for (const auto& [number, breakpoint] : breakpoints_.all()) {
            const bool was_wanted = (breakpoint.enabled || breakpoint.was_dropped) && breakpoint.command.empty();
            if (was_wanted && breakpoint.hits == 0) publish(explain_never_hit(breakpoint, history_, user_code_));
        }
    }
    if (const auto failure = log_.failure()) publish(*failure);
    publish(exited);
}

}  // namespace pycudadbg::gdb
