#include "gdb/api/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/process/proc.hpp"
#include "core/ptrace/diagnosis.hpp"
#include "core/util/text.hpp"
#include "gdb/mi/release.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr const char* blocking_variable = "CUDA_LAUNCH_BLOCKING";

core::UserCode user_code_for(const JobOptions& options) {
    if (const auto* pid = std::get_if<core::ProcessId>(&options.program))
        return core::user_code_of(*pid, options.user_code);
    if (const auto* dead = std::get_if<PostMortem>(&options.program))
        return dead->project.empty() ? core::user_code_of(dead->target, options.user_code)
                                     : core::UserCode(dead->project, options.user_code);
    const auto& launch = std::get<core::LaunchOptions>(options.program);
    return core::user_code_for(launch.target, launch.folder, options.user_code);
}

core::Path root_for(const JobOptions& options) {
    const auto* pid = std::get_if<core::ProcessId>(&options.program);
    return pid != nullptr ? core::root_of(*pid) : core::Path();
}

}  // namespace

Job::Job(core::EventLoop& loop, JobOptions options, Listener listener)
    : loop_(loop),
      options_(std::move(options)),
      front_end_(std::move(listener)),
      log_(options_.log),
      user_code_(user_code_for(options_)),
      debug_files_(options_.symbol_files, user_code_.project(), listener_, root_for(options_)),
      cleanup_(loop, {.clean_up =
                          [this] {
                              if (!is_attached()) options_.if_launcher_dies();

                              folder_.remove();
                          },
                      .descriptor_for_clean_up = options_.descriptor_if_launcher_dies,
                      .first =
                          [this] {
                              if (!is_attached()) return;
                              options_.if_launcher_dies();
                              release_from_orphaned_debugger(std::get<core::ProcessId>(options_.program),
                                                             core::debugger_patience());
                          },
                      .on_suspend_key = [this] { on_suspend_key(); }}),
      debuggers_(loop, log_, cleanup_, folder_, is_attached()) {
    if (is_attached()) {
        prepare_attach(std::get<core::ProcessId>(options_.program));
    } else if (const auto* dead = std::get_if<PostMortem>(&options_.program)) {
        prepare_post_mortem(dead->target);
    } else {
        prepare_launch(std::get<core::LaunchOptions>(options_.program));
    }
    breakpoints_.set_filters(options_.filters);
    processes_.emplace(AttachmentContext{loop_, debuggers_, cleanup_, folder_, debug_files_, user_code_, breakpoints_,
                                         listener_, blocking_},
                       options_.following, history_);
    history_.had_cuda_debugger = debuggers_.program().is_cuda;
}

Job::~Job() {
    if (!has_ended_) leave();
}

void Job::prepare_launch(const core::LaunchOptions& options) {
    launch_.emplace(loop_, options, folder_, [this](core::RuntimeReport report) {
        if (!has_ended_) processes_->on_report(std::move(report));
    });
    launch_->inject(core::RuntimePart::debugging);
    launch_->inject(core::RuntimePart::crash_handler);
    debuggers_.choose(options_.debugger, options.environment, listener_);
    core::require_launchable();
    launch_->use_debug_build([this](const core::BuildEvent& event) { publish(as_event(event)); });

    const std::string users_choice = launch_->environment().get(blocking_variable);
    if (users_choice == "1") blocking_ = Blocking::by_driver;
    if (users_choice.empty() && debuggers_.program().is_cuda && options_.block_launches)
        blocking_ = Blocking::by_interposer;
}

void Job::prepare_attach(core::ProcessId pid) {
    core::require_attachable(pid);
    if (core::status_field(pid, "State").starts_with('T')) {
        publish(Message{
            fmt::format("Process {0} is suspended, and will be again when you leave. `kill -CONT {0}` resumes it.\n",
                        core::number(pid))});
    }
    // cuda-gdb must see the same devices as the driver in the process, and meet it in the same temporary folder.
    const core::Environment theirs = core::environment_of(pid);
    core::Environment environment = core::Environment::current();
    for (const char* name : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "TMPDIR"}) {
        environment.take(name);
        if (theirs.has(name)) environment.set(name, theirs.get(name));
    }
    debuggers_.choose(options_.debugger, environment, listener_);
    if (theirs.get(blocking_variable) == "1") blocking_ = Blocking::by_driver;
}

void Job::prepare_post_mortem(const core::DebugTarget& target) {
    const bool needs_cuda = !target.gpu_core().empty();
    const std::string choice = needs_cuda && options_.debugger == "auto" ? "cuda-gdb" : options_.debugger;
    debuggers_.choose(choice, core::Environment::current(), listener_);
    if (needs_cuda && !debuggers_.program().is_cuda)
        throw core::FatalError(core::error("usage.invalid", "gdb cannot read a GPU core file",
                                           "use `--debugger cuda-gdb`, which needs no GPU for it"));
}

void Job::start() {
    if (is_attached()) return processes_->join(std::get<core::ProcessId>(options_.program), options_.stop_at_start);
    if (const auto* dead = std::get_if<PostMortem>(&options_.program))
        return processes_->open_core(dead->target, dead->launch_record);
    if (breakpoints_.filters().cuda_errors || debuggers_.program().is_cuda)
        launch_->inject(core::RuntimePart::cuda_interposer);
    if (options_.stop_at_start) processes_->stop_at_start();
    publish(Resuming{});
    launch_->start(options_.own_process_group ? std::optional(cleanup_.group()) : std::nullopt);
}

core::Path Job::folder() const {
    if (const auto* launch = std::get_if<core::LaunchOptions>(&options_.program)) return launch->folder;
    return core::resolved(".");
}

Job::State Job::advance() {
    if (has_ended_) return state();
    processes_->advance();
    if (!is_launched()) {
        if (processes_->is_empty()) conclude({.status = {}, .was_quit = true});
    } else if (const auto status = launch_->try_wait(); status && !processes_->has_unfinished_business()) {
        processes_->let_go();
        conclude({*status});
    }
    return state();
}

bool Job::has_news() const { return processes_->has_news(); }

Job::State Job::state() const {
    if (has_ended_) return State::ended;
    return processes_->is_stopped() ? State::stopped : State::running;
}

Attachment* Job::focused_attachment() const {
    return processes_->focus() == nullptr ? nullptr : processes_->focus()->attachment();
}

std::optional<core::ProcessId> Job::debugged_process() const {
    return focused_attachment() == nullptr ? std::nullopt : std::optional(focused_attachment()->pid());
}

void Job::interrupt() { processes_->interrupt(); }

void Job::pause() {
    if (processes_->is_empty()) {
        options_.stop_at_start = true;
        processes_->stop_at_start();
    }
    interrupt();
}

// It is called again and again, and a slow debugger would always find one more signal queued behind the last.
void Job::cancel_command() {
    for (Attachment* attachment : processes_->attachments()) {
        if (attachment->is_serving_user() && !attachment->interrupter().has_signal_under_way())
            attachment->interrupter().interrupt();
    }
}

void Job::freeze() {
    for (Attachment* attachment : processes_->attachments()) {
        if (attachment->state() == State::running) attachment->interrupter().freeze();
    }
}

void Job::send_signal(int signal) const {
    if (launch_) launch_->signal(signal);
}

void Job::quit(int signal) {
    leave();
    const bool is_by_signal = signal != 0 && is_launched();
    conclude({.status = is_by_signal ? core::ExitStatus{128 + signal, signal} : core::ExitStatus{}, .was_quit = true});
}

void Job::resume() {
    attachment();  // It refuses unless there is a stop.
    processes_->resume();
}

void Job::run_to_end() {
    if (!is_launched()) return quit();
    try {
        change_breakpoints(&Breakpoints::drop_all);
        resume();
    } catch (const core::RequestError&) {
        if (!has_news()) throw;  // Otherwise it has been killed, which advance() will find.
    }
}

const Breakpoint& Job::add_breakpoint(Breakpoint wanted) {
    if (std::holds_alternative<PostMortem>(options_.program))
        throw refusal("this is a core file, so nothing can run to a breakpoint");
    const Location& location = wanted.location;
    if (is_python_file(location.file) &&
        (is_attached() || (processes_->focus() != nullptr && !processes_->focus()->controls_python()))) {
        core::Finding why = python_is_not_controlled("cannot break at " + describe(location)).finding();
        throw core::RequestError(core::error("breakpoint.unsupported", std::move(why.cause), std::move(why.remedy)));
    }
    const auto is_it = [&](const core::Path& file) { return core::has_tail(file, location.file); };
    wanted.is_for_users_files = is_python_file(location.file) && location.file.is_relative() &&
                                (user_code_.claims(location.file) || std::ranges::any_of(sources(), is_it));
    if (!location.file.empty() && !wanted.is_for_users_files) user_code_.claim(location.file);
    const Breakpoint& breakpoint = breakpoints_.add(std::move(wanted));
    if (has_run()) history_.intermittent.insert(breakpoint.number);
    try {
        processes_->apply_breakpoints();
    } catch (const core::RequestError&) {
        breakpoints_.remove(breakpoint.number);
        throw;
    }
    return breakpoint;
}

void Job::change_breakpoints(const std::function<void(Breakpoints&)>& change) {
    const auto before = breakpoints_.all();
    change(breakpoints_);
    for (const auto& [number, now] : breakpoints_.all()) {
        const bool has_changed = !before.contains(number) || before.at(number).location != now.location;
        if (!now.enabled || (has_changed && has_run())) history_.intermittent.insert(number);
    }
    processes_->apply_breakpoints();
}

std::optional<std::string> Job::why_unbound(const Breakpoint& breakpoint) {
    if (breakpoint.binding != Breakpoint::Binding::none && !breakpoint.has_bad_condition) return std::nullopt;
    // Finding the reason takes a search, so it waits for a stop, and is kept until more code has been loaded.
    const bool is_python = is_python_file(breakpoint.location.file);
    const std::size_t libraries =
        state() == State::stopped && !is_python ? processes_->focus()->libraries().ever_loaded().size() : 0;
    const auto [known, is_new] =
        unbound_reasons_.try_emplace(breakpoint.number, 0, "no code has been found for it yet");
    if (is_new && is_python) {
        const auto lines = core::read_source_lines(breakpoint.location.file);
        if (lines && breakpoint.location.line <= std::ssize(*lines)) known->second.second.reset();
    }
    if (libraries > known->second.first || breakpoint.has_bad_condition) {
        RunHistory history = processes_->history();
        history.was_cut_short = true;
        known->second = {libraries, explain_unbound(breakpoint, history, user_code_)};
    }
    return known->second.second;
}

std::vector<core::Path> Job::sources() const {
    std::vector<core::Path> files;
    core::for_each_file_under(user_code_.project(), [&](const core::Path& file) {
        if ((core::is_compiled_source(file) || is_python_file(file)) && user_code_.owns_source(file))
            files.push_back(file);
    });
    return files;
}

Attachment& Job::attachment() {
    if (state() != State::stopped) throw refusal("the program is not stopped");
    return *focused_attachment();
}

// On a terminal, Ctrl-C is made the suspend key: unlike SIGINT, that kills no worker.
void Job::on_suspend_key() {
    is_group_suspended_ = true;
    if (!processes_->is_empty()) return interrupt();
    // No Python is running, so the key means what it always does.
    killpg(core::number(cleanup_.group()), SIGINT);
    publish(Resuming{});
}

void Job::publish(const Event& event) {
    front_end_(event);
    const bool lets_go = std::holds_alternative<Resuming>(event) || std::holds_alternative<Exited>(event);
    if (lets_go && std::exchange(is_group_suspended_, false)) killpg(core::number(cleanup_.group()), SIGCONT);
}

void Job::leave() {
    has_ended_ = true;
    debuggers_.dismiss_spare();
    if (!is_launched()) return processes_->let_go();
    launch_->kill_descendants();  // torchrun gives each rank a session of its own.
    send_signal(SIGKILL);
    cleanup_.kill_group();
    processes_->kill_all();
    launch_->kill_and_wait();
}

void Job::conclude(const Exited& exited) {
    has_ended_ = true;
    debuggers_.dismiss_spare();
    history_.was_cut_short = exited.was_quit || exited.status.signal != 0;
    if (launch_ && history_.libraries.empty() && history_.other_pythons == 0 && !history_.was_cut_short) {
        publish(
            core::warning("launch.no-python",
                          fmt::format("{} never started a Python that could be debugged", launch_->program().string()),
                          "check that it does, that the interpreter is dynamically linked, and that nothing clears "
                          "LD_PRELOAD, LD_AUDIT or PYCUDADBG_SOCKET on the way"));
    } else {
        debug_files_.report_unused();
        for (const auto& [number, breakpoint] : breakpoints_.all()) {
            const bool was_wanted = (breakpoint.enabled || breakpoint.was_dropped) && breakpoint.command.empty() &&
                                    !breakpoint.catches_throws;
            const bool is_explained = options_.explains_unreached || why_unbound(breakpoint);
            if (was_wanted && breakpoint.hits == 0 && is_explained)
                publish(explain_never_hit(breakpoint, history_, user_code_));
        }
    }
    std::vector<int> absent;
    std::ranges::set_difference(options_.following.ranks, history_.ranks, std::back_inserter(absent));
    if (!absent.empty() && !history_.was_cut_short) {
        publish(core::warning("launch.no-such-rank",
                              fmt::format("no Python process here had rank {}", core::join(absent, " or ")),
                              "ranks count from 0, and are read from RANK, LOCAL_RANK, OMPI_COMM_WORLD_RANK, "
                              "PMI_RANK or SLURM_PROCID, as a launcher sets them"));
    }
    if (const auto failure = log_.failure()) publish(*failure);
    publish(exited);
}

}  // namespace pycudadbg::gdb
