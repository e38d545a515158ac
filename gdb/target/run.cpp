#include "gdb/target/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/launch/strays.hpp"
#include "core/process/proc.hpp"
#include "core/ptrace/diagnosis.hpp"
#include "core/util/text.hpp"
#include "gdb/mi/leftovers.hpp"
#include "gdb/mi/release.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr const char* blocking_variable = "CUDA_LAUNCH_BLOCKING";

core::Path root_for(const JobOptions& options) {
    const auto* pid = std::get_if<core::ProcessId>(&options.program);
    return pid != nullptr ? core::root_of(*pid) : core::Path();
}

std::unique_ptr<core::JoiningFolder> joining_folder_for(const JobOptions& options) {
    const auto* pid = std::get_if<core::ProcessId>(&options.program);
    return pid != nullptr && options.loads_agent ? std::make_unique<core::JoiningFolder>(*pid) : nullptr;
}

}  // namespace

Run::Run(const Context& context, JobOptions options)
    : job_(context),
      options_(std::move(options)),
      debug_files_(options_.symbol_files, job_.user_code.project(), listener_, root_for(options_)),
      joining_(joining_folder_for(options_)),
      cleanup_(job_.loop, duties_if_killed()),
      debuggers_(job_.loop, job_.log, cleanup_, folder_, is_attached()) {
    if (is_attached()) {
        prepare_attach(std::get<core::ProcessId>(options_.program));
    } else if (const auto* dead = std::get_if<PostMortem>(&options_.program)) {
        prepare_post_mortem(dead->target);
    } else if (options_.replayed) {
        prepare_replay(std::get<core::LaunchOptions>(options_.program));
    } else {
        prepare_launch(std::get<core::LaunchOptions>(options_.program));
    }
    const auto jit = std::make_shared<JitContext>(job_.user_code, folder_, listener_);
    if (const auto* launch = std::get_if<core::LaunchOptions>(&options_.program)) {
        jit->builds_all = launch->debug_build == core::DebugBuildUse::build_first;
        jit->prepare_build = [this] { return launch_->prepare_run_time_build(); };
    }
    processes_.emplace(AttachmentContext{job_.loop, folder_, debug_files_, job_.user_code, job_.breakpoints, listener_,
                                         blocking_, options_.records_blocks, job_.cubins, joining_.get(), jit,
                                         replay_.get(), options_.nans, options_.invocation},
                       debuggers_, cleanup_, options_.following, history_, job_.stops_shown);
    history_.had_cuda_debugger = debuggers_.program().is_cuda;
}

Run::~Run() {
    if (!has_ended_) leave();
}

core::CleanupProcess::Duties Run::duties_if_killed() {
    const auto* attached = std::get_if<core::ProcessId>(&options_.program);
    const auto let_go = [this, attached] {
        if (attached == nullptr) return;
        was_running_free_ = core::is_file(free_run_marker_);
        options_.if_launcher_dies();
        if (joining_) core::wake_joined_agent(*attached);
        release_from_orphaned_debugger(*attached, core::debugger_patience());
    };
    const auto clean_up = [this, attached] {
        if (attached == nullptr) {
            options_.if_launcher_dies();
            core::kill_stray_pythons(folder_);
        }
        folder_.remove();
        if (joining_) joining_->remove();
    };
    const auto tidy_after = [this, attached](core::ProcessId debugger, const core::Path& temporary_folder) {
        // Attaching after such a death can crash the driver, so it is not done without need.
        const bool may_hold_gpu =
            attached != nullptr && !was_running_free_ && was_killed_cuda_gdb(debugger, temporary_folder);
        remove_leftovers(debugger, temporary_folder);
        if (may_hold_gpu) release_gpu(*attached, options_.debugger, core::debugger_patience());
    };
    return {.clean_up = clean_up,
            .descriptor_for_clean_up = options_.descriptor_if_launcher_dies,
            .first = let_go,
            .tidy_after = tidy_after,
            .on_suspend_key = [this] { on_suspend_key(); }};
}

void Run::prepare_launch(const core::LaunchOptions& options) {
    launch_.emplace(job_.loop, options, folder_, std::bind_front(&Run::on_report, this));
    launch_->inject(core::RuntimePart::debugging);
    launch_->inject(core::RuntimePart::crash_handler);
    debuggers_.choose(options_.debugger, options.environment, listener_);
    core::require_launchable();
    launch_->use_debug_build([this](const core::BuildEvent& event) { publish(as_event(event)); });

    // The interposer turns it on, for the processes that we follow.
    if (debuggers_.program().is_cuda && !launch_->environment().has(call_log::fault_wait_variable))
        launch_->environment().set(call_log::fault_wait_variable, "0");
    const std::string users_choice = launch_->environment().get(blocking_variable);
    if (users_choice == "1") blocking_ = Blocking::by_driver;
    if (users_choice.empty() && debuggers_.program().is_cuda && options_.block_launches)
        blocking_ = Blocking::by_interposer;
}

void Run::prepare_replay(const core::LaunchOptions& surroundings) {
    if (options_.debugger == "auto") options_.debugger = "cuda-gdb";
    replay_ = std::make_unique<core::Replay>(options_.replayed, surroundings, folder_,
                                             [this](const core::BuildEvent& event) { publish(as_event(event)); });
    prepare_launch(replay_->prepare_run({}));
    history_.replay = replay_->is_rebuilt() ? RunHistory::Replay::rebuilt : RunHistory::Replay::as_captured;
}

void Run::prepare_attach(core::ProcessId pid) {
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
    if (joining_ && joining_->problem().empty()) joining_->listen(job_.loop, std::bind_front(&Run::on_report, this));
}

void Run::on_report(core::RuntimeReport report) {
    if (!has_ended_) processes_->on_report(std::move(report));
}

void Run::prepare_post_mortem(const core::DebugTarget& target) {
    const bool needs_cuda = !target.gpu_core().empty();
    const std::string choice = needs_cuda && options_.debugger == "auto" ? "cuda-gdb" : options_.debugger;
    debuggers_.choose(choice, core::Environment::current(), listener_);
    if (needs_cuda && !debuggers_.program().is_cuda)
        throw core::FatalError(core::error("usage.invalid", "gdb cannot read a GPU core file",
                                           "use `--debugger cuda-gdb`, which needs no GPU for it"));
}

void Run::start(bool stops_at_start) {
    if (is_attached()) return processes_->join(std::get<core::ProcessId>(options_.program), stops_at_start);
    if (const auto* dead = std::get_if<PostMortem>(&options_.program))
        return processes_->open_core(dead->target, dead->evidence);
    const ExceptionFilters& filters = job_.breakpoints.filters();
    if (filters.cuda_errors || filters.nans || debuggers_.program().is_cuda)
        launch_->inject(core::RuntimePart::cuda_interposer);
    if (stops_at_start) processes_->stop_at_start();
    publish(Resuming{});
    launch_->start(options_.own_process_group ? std::optional(cleanup_.group()) : std::nullopt);
}

std::optional<Exited> Run::advance() {
    if (has_ended_) return std::nullopt;
    processes_->advance();
    const auto status = launch_ ? launch_->try_wait() : std::nullopt;
    if (launch_ ? !status || processes_->has_unfinished_business() : !processes_->is_empty()) return std::nullopt;
    processes_->let_go();
    has_ended_ = true;
    debuggers_.dismiss_spare();
    return Exited{status.value_or(core::ExitStatus{}), !launch_};
}

std::optional<core::ProcessId> Run::program() const {
    if (is_attached()) return std::get<core::ProcessId>(options_.program);
    return launch_ ? launch_->pid() : std::nullopt;
}

core::Path Run::folder() const {
    const auto* launch = std::get_if<core::LaunchOptions>(&options_.program);
    return launch != nullptr ? launch->folder : core::resolved(".");
}

void Run::apply_breakpoints() {
    if (is_attached() && !job_.breakpoints.all().empty()) core::remove_quietly(free_run_marker_);
    processes_->apply_breakpoints();
}

void Run::send_signal(int signal) const {
    if (launch_) launch_->signal(signal);
}

// On a terminal, Ctrl-C is made the suspend key: unlike SIGINT, that kills no worker.
void Run::on_suspend_key() {
    is_group_suspended_ = true;
    if (!processes_->is_empty()) return processes_->interrupt(processes_->number_in_view());
    // No Python is running, so the key means what it always does.
    killpg(core::number(cleanup_.group()), SIGINT);
    publish(Resuming{});
}

void Run::publish(const Event& event) {
    job_.front_end(event);
    if (is_attached() && std::holds_alternative<Stopped>(event)) core::remove_quietly(free_run_marker_);
    if (is_attached() && std::holds_alternative<Resuming>(event) && job_.breakpoints.all().empty())
        core::write_file(free_run_marker_, {});
    const bool lets_go = std::holds_alternative<Resuming>(event) || std::holds_alternative<Exited>(event);
    if (lets_go && std::exchange(is_group_suspended_, false)) killpg(core::number(cleanup_.group()), SIGCONT);
}

void Run::leave() {
    has_ended_ = true;
    debuggers_.dismiss_spare();
    if (!is_launched()) return processes_->let_go();
    launch_->kill_descendants();  // torchrun gives each rank a session of its own.
    send_signal(SIGKILL);
    cleanup_.kill_group();
    processes_->kill_all();
    launch_->kill_and_wait();
    core::kill_stray_pythons(folder_);
}

bool Run::explain(const Exited& exited) {
    history_.was_cut_short = exited.was_quit || exited.status.signal != 0;
    if (launch_ && history_.libraries.empty() && history_.other_pythons == 0 && !history_.was_cut_short) {
        publish(
            core::warning("launch.no-python",
                          fmt::format("{} never started a Python that could be debugged", launch_->program().string()),
                          "check that it does, that the interpreter is dynamically linked, and that nothing clears "
                          "LD_PRELOAD, LD_AUDIT or PYCUDADBG_SOCKET on the way"));
        return false;
    }
    if (replay_ && !history_.was_cut_short) {
        const core::BuildEvent conclusion = replay_->conclusion();
        publish(as_event(conclusion));
        if (std::holds_alternative<core::Finding>(conclusion)) return false;
    }
    debug_files_.report_unused();
    std::vector<int> absent;
    std::ranges::set_difference(options_.following.ranks, history_.ranks, std::back_inserter(absent));
    if (!absent.empty() && !history_.was_cut_short) {
        publish(core::warning("launch.no-such-rank",
                              fmt::format("no Python process here had rank {}", core::join(absent, " or ")),
                              "ranks count from 0, and are read from RANK, LOCAL_RANK, OMPI_COMM_WORLD_RANK, "
                              "PMI_RANK or SLURM_PROCID, as a launcher sets them"));
    }
    return true;
}

}  // namespace pycudadbg::gdb
