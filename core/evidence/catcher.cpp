#include "core/evidence/catcher.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <thread>

#include "core/evidence/capture.hpp"
#include "core/evidence/cuda_names.hpp"
#include "core/evidence/evidence_folder.hpp"
#include "core/evidence/gpu_core.hpp"
#include "core/evidence/hang_watch.hpp"
#include "core/evidence/rank_watch.hpp"
#include "core/evidence/sanitizer.hpp"
#include "core/process/proc.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

using Clock = std::chrono::steady_clock;

// The driver ends a program once it has written a GPU core, but the program can hear of the fault before that begins.
constexpr std::chrono::seconds wait_for_gpu_core{2};
constexpr std::chrono::seconds wait_for_more_of_it{10};

// Open MPI kills all ranks outright as soon as one has died of its SIGTERM, so each leaves the others time to be looked
// at.
constexpr std::chrono::milliseconds wait_for_other_ranks{500};

struct GpuUser {
    std::unique_ptr<SharedRecord> shared;  // Null if it has reached the driver past the interposer.
    Incident blank;                        // Made while the process could be asked who it is.
    int fault_result = 0;
    std::vector<RuntimeReport> held_threads{};
    Clock::time_point last_news{};  // Of the fault or its core.
    std::uintmax_t core_size = 0;
    bool is_explained = false;
};

std::int64_t nanoseconds_since_1970() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

class Catcher {
public:
    Catcher(const WrapperOptions& program, const CatchOptions& options, std::function<void(const CatchEvent&)> listener)
        : options_(options),
          listener_(std::move(listener)),
          user_code_(user_code_for(program.launch.target, program.launch.folder, program.user_code)),
          program_(
              program, [this](RuntimeReport report) { on_report(std::move(report)); }, listener_) {
        const Twins checked(options.symbol_files, {}, listener_);
        program_.launch().inject(RuntimePart::crash_handler);
        program_.launch().inject(RuntimePart::cuda_interposer);
        if (options.sanitizes) {
            run_under_sanitizer(program_.launch(), sanitizer_log());
        } else {
            ask_for_gpu_cores(program_.launch().environment());
        }
        // A rank may have a handler of its own, which ours does not see past.
        program_.before_termination([this] {
            for (const ProcessId pid : ranks_.ranks()) record_termination(pid, std::nullopt);
            if (ranks_.ranks().size() == 1) std::this_thread::sleep_until(ranks_may_end_at_);
        });
        if (options.hang_limit) hang_watch_.emplace(*options.hang_limit, user_code_, listener_);
        if (const auto problem = check_evidence_folder(options.folder)) listener_(*problem);
    }

    ExitStatus run() {
        const auto period = hang_watch_ ? hang_watch_->period() : std::chrono::milliseconds(200);
        const ExitStatus status = program_.run(period, [this](bool has_ended) { look(has_ended); });
        record_exit(status);
        if (!has_seen_python_) {
            listener_(warning("launch.no-python", "the program never started a Python that could be watched",
                              "check that it does, that the interpreter is dynamically linked, and that nothing clears "
                              "LD_PRELOAD or PYCUDADBG_SOCKET on the way"));
        } else if (!has_reported_ && std::ranges::count(protocol::crash_signals, status.signal) > 0) {
            listener_(warning(
                "catch.missed",
                fmt::format("{} ended the program without passing our handler", signal_name(status.signal)),
                "it was blocked, or another handler ended the process itself; `pycudadbg run` sees it either way"));
        }
        return status;
    }

private:
    Path sanitizer_log() { return program_.folder().path() / "sanitizer.log"; }
    Path gpu_core_of(ProcessId pid) { return program_.folder().path() / fmt::format("gpu-{}.core", number(pid)); }

    void ask_for_gpu_cores(Environment& environment) {
        environment.set("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1");
        environment.set("CUDA_COREDUMP_FILE", program_.folder().path() / "gpu-%p.core");
        // With constant banks, driver 580 never finishes the core of a failed assert.
        if (!environment.has("CUDA_COREDUMP_GENERATION_FLAGS"))
            environment.set("CUDA_COREDUMP_GENERATION_FLAGS",
                            "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_constbank_memory");
    }

    void on_report(RuntimeReport report) {
        using protocol::Topic;
        if (report.topic == Topic::crashed) return crashes_.push_back(std::move(report));
        if (report.topic == Topic::crash_handler_offered) return on_python_started(report);
        if (report.topic == Topic::uncaught_exception) return on_uncaught_exception(report);
        if (report.topic == Topic::record_offered) {
            const record::Settings settings{.records_launches = true,
                                            .reported_errors = record::Settings::Errors::faults};
            Incident blank = incident_in(report.pid);
            if (auto shared = SharedRecord::accept(report, settings, listener_))
                gpu_users_.insert_or_assign(report.pid, GpuUser{std::move(shared), std::move(blank)});
        }
        if (const auto user = gpu_users_.find(report.pid);
            report.topic == Topic::cuda_error && user != gpu_users_.end()) {
            return on_gpu_fault(user->second, std::move(report));
        }
        report.answer(protocol::Answer::proceed);
    }

    void on_python_started(const RuntimeReport& report) {
        if (!std::exchange(has_seen_python_, true) && options_.sanitizes) program_.send_signals_to(report.pid);
        const bool is_rank = ranks_.meet(report.pid);
        if (is_rank) last_rank_ = incident_in(report.pid);
        report.answer(is_rank ? protocol::Answer::watch_ending : protocol::Answer::proceed);
    }

    void on_uncaught_exception(const RuntimeReport& report) {
        const auto fields = report.question();
        if (fields.empty() || !ranks_.is_rank(report.pid)) return;
        Incident incident = incident_in(report.pid);
        incident.kind = Incident::Kind::exception;
        incident.detail = fields.front();
        incident.stack.frames = traceback_in(std::span(fields).subspan(1));
        user_code_.mark(incident.stack);
        publish(std::move(incident), {});
    }

    // With no core file, as there may be thousands of these.
    void record_termination(ProcessId pid, const std::optional<Crash>& handler) {
        if (!ranks_.is_rank(pid) || ended_.contains(pid) || !is_python(pid)) return;
        ranks_may_end_at_ = Clock::now() + wait_for_other_ranks;
        Incident incident = incident_in(pid);
        incident.kind = Incident::Kind::terminated;
        incident.signal = signal_name(SIGTERM);
        Capture captured = capture_process(pid, handler);
        std::ranges::stable_partition(captured.process.threads,
                                      [&](const auto& thread) { return thread.id == incident.thread; });
        captured.core_file.clear();
        publish(std::move(incident), std::move(captured));
    }

    // Where we have started just one rank, we know how it ended, though it was killed outright.
    void record_exit(ExitStatus status) {
        if (status.code == 0 || ranks_.ranks().size() != 1 || ended_.contains(last_rank_.process.pid)) return;
        last_rank_.kind = Incident::Kind::exit;
        last_rank_.detail = describe(status);
        last_rank_.time_ns = nanoseconds_since_1970();
        publish(last_rank_, {});
    }

    void on_gpu_fault(GpuUser& user, RuntimeReport report) const {
        if (user.fault_result == 0) {
            user.fault_result = static_cast<int>(report.address);
            user.last_news = Clock::now();
            user.blank.thread = report.thread;
            user.blank.time_ns = nanoseconds_since_1970();
        }
        if (!user.is_explained && !options_.sanitizes) user.held_threads.push_back(std::move(report));
    }

    void look(bool has_ended) {
        while (!crashes_.empty()) {
            RuntimeReport crash = std::move(crashes_.front());
            crashes_.pop_front();
            on_crash(std::move(crash));
        }
        if (!ending_ranks_.empty() && Clock::now() >= ranks_may_end_at_) ending_ranks_.clear();
        if (options_.sanitizes) {
            if (has_ended) explain_sanitizer_log();
        } else {
            std::erase_if(gpu_users_,
                          [&](const auto& entry) { return is_done_with(gpu_users_.at(entry.first), has_ended); });
        }
        if (hang_watch_ && !has_ended) look_for_hang();
    }

    bool is_done_with(GpuUser& user, bool has_ended) {
        const bool is_gone = has_ended || !user.shared || !user.shared->is_in_use();
        std::error_code no_core;
        const std::uintmax_t size = file_size(gpu_core_of(user.blank.process.pid), no_core);
        if (!no_core && std::exchange(user.core_size, size) != size) user.last_news = Clock::now();
        const bool is_overdue = Clock::now() > user.last_news + (no_core ? wait_for_gpu_core : wait_for_more_of_it);
        if (user.is_explained || (no_core && user.fault_result == 0) || (!is_gone && !is_overdue)) return is_gone;
        Capture captured = is_gone ? Capture{} : capture_process(user.blank.process.pid, std::nullopt);
        user.held_threads.clear();
        explain_gpu_fault(user, std::move(captured));
        return is_gone;
    }

    void on_crash(RuntimeReport report) {
        const Crash crash{static_cast<int>(report.size), report.thread, {report.address}};
        if (crash.signal == SIGTERM) {
            record_termination(report.pid, crash);
            return ending_ranks_.push_back(std::move(report));
        }
        const bool has_gpu_core = is_file(gpu_core_of(report.pid));
        if (has_gpu_core) gpu_users_.try_emplace(report.pid, GpuUser{nullptr, incident_in(report.pid)});
        const auto user = gpu_users_.find(report.pid);
        const bool follows_gpu_fault = user != gpu_users_.end() && (user->second.fault_result != 0 || has_gpu_core);
        if (follows_gpu_fault && (user->second.is_explained || options_.sanitizes)) return;

        Incident incident = incident_in(report.pid);
        Capture captured = capture_process(report.pid, follows_gpu_fault ? std::nullopt : std::optional(crash));
        report.connection = {};  // It may die now.
        if (follows_gpu_fault) return explain_gpu_fault(user->second, std::move(captured));
        incident.signal = signal_name(crash.signal);
        incident.detail = captured.detail;
        incident.thread = crash.thread;
        publish(std::move(incident), std::move(captured));
    }

    void explain_gpu_fault(GpuUser& user, Capture captured) {
        if (std::exchange(user.is_explained, true)) return;
        const Path core = gpu_core_of(user.blank.process.pid);
        KernelFault fault{"", user.fault_result == 0 ? "" : cuda_result_name(user.fault_result)};
        std::map<std::string, Path> files;
        if (is_file(core)) {
            files[gpu_core_name] = core;
            try {
                fault = read_gpu_core(core);
            } catch (const Failure& failure) {
                listener_(as_warning(failure.finding()));
            }
        } else {
            listener_(warning(
                "catch.no-gpu-core", "the driver wrote no GPU core file, so the kernel that faulted is not known",
                "check that TMPDIR has room, and that MPS and other CUDA tools are off; or use --sanitize"));
        }
        publish(gpu_incident(user, std::move(fault)), std::move(captured), files);
    }

    void explain_sanitizer_log() {
        const SanitizerLog log = parse_sanitizer_log(read_file(sanitizer_log()).value_or(""));
        for (const std::string& complaint : log.complaints)
            listener_(warning("sanitizer.failed", "compute-sanitizer says: " + complaint,
                              "check that it works on this program by itself"));
        // Its log names no process, but the one that it stopped has heard of a fault.
        std::vector<GpuUser*> suspects;
        for (auto& user : gpu_users_) {
            if (user.second.fault_result != 0 || (log.first_fault && gpu_users_.size() == 1))
                suspects.push_back(&user.second);
        }
        if (suspects.empty() && !log.first_fault) return;
        const std::map<std::string, Path> files{{"sanitizer.log", sanitizer_log()}};
        if (suspects.empty()) return publish(with_fault(incident_in(ProcessId{}), *log.first_fault), {}, files);
        const GpuUser& first = **std::ranges::min_element(suspects, {}, &GpuUser::last_news);
        publish(gpu_incident(first, log.first_fault.value_or(KernelFault{"", cuda_result_name(first.fault_result)})),
                {}, files);
    }

    void look_for_hang() {
        std::uint64_t cuda_progress = 0;
        for (const auto& user : gpu_users_)
            cuda_progress += user.second.shared ? user.second.shared->raw().progress.load() : 0;
        for (const ProcessId pid : hang_watch_->look(cuda_progress)) {
            if (!ranks_.ranks().empty() && !ranks_.is_rank(pid)) continue;
            Incident incident = incident_in(pid);
            incident.kind = Incident::Kind::hang;
            incident.detail =
                fmt::format("no progress for {:g} s", std::chrono::duration<double>(*options_.hang_limit).count());
            if (const auto user = gpu_users_.find(pid); user != gpu_users_.end() && user->second.shared)
                incident.launch = attribute(*user->second.shared, std::nullopt);
            if (incident.launch.candidates.empty()) incident.launch = {};
            publish(std::move(incident), capture_process(pid, std::nullopt));
        }
    }

    [[nodiscard]] Incident incident_in(ProcessId pid) const {
        utsname machine{};
        uname(&machine);
        const auto rank = ranks_.rank_of(pid);
        return {.thread = OsThreadId{number(pid)},
                .process = {pid, command_line_of(pid), {}},
                .rank = rank ? std::optional(rank->number) : std::nullopt,
                .rank_count = rank ? rank->count : 0,
                .host = machine.nodename,
                .run_start_ns = start_ns_,
                .time_ns = nanoseconds_since_1970(),
                .project = user_code_.project()};
    }

    static Incident gpu_incident(const GpuUser& user, KernelFault fault) {
        if (!user.shared) return with_fault(user.blank, std::move(fault));
        const Attribution attribution = attribute(*user.shared, fault.kernel, fault.waits_prove_until_ns);
        if (!fault.stack.frames.empty()) append_launcher(fault.stack, attribution);
        Incident incident = with_fault(user.blank, std::move(fault));
        if (user.fault_result == 0) incident.time_ns = nanoseconds_since_1970();
        incident.launch = attribution;
        incident.noticed_at = user.shared->python_stack(user.shared->raw().stack_that_met_fault);
        return incident;
    }

    Capture capture_process(ProcessId pid, const std::optional<Crash>& crash) {
        StackSurvey survey(pid, user_code_, options_.symbol_files, listener_);
        return capture(survey, user_code_, crash, listener_);
    }

    void publish(Incident incident, Capture captured, const std::map<std::string, Path>& files = {}) {
        has_reported_ = true;
        if (incident.kind != Incident::Kind::hang) ended_.insert(incident.process.pid);
        incident.process.threads = std::move(captured.process.threads);
        if (incident.kind != Incident::Kind::gpu_fault && !incident.process.threads.empty())
            incident.stack = incident.process.threads.front().stack;
        if (incident.kind == Incident::Kind::gpu_fault) user_code_.mark(incident.stack);
        user_code_.mark(incident.noticed_at);
        for (Candidate& candidate : incident.launch.candidates) user_code_.mark(candidate.stack);
        save_evidence(options_.folder, incident, captured.core_file, files, listener_);
        listener_(IncidentShown{incident, true});
    }

    const CatchOptions& options_;
    std::function<void(const CatchEvent&)> listener_;
    UserCode user_code_;
    WrappedProgram program_;
    std::optional<HangWatch> hang_watch_;
    std::map<ProcessId, GpuUser> gpu_users_;
    std::deque<RuntimeReport> crashes_;
    RankWatch ranks_;
    std::vector<RuntimeReport> ending_ranks_;
    Clock::time_point ranks_may_end_at_;
    Incident last_rank_;  // Made while the process could be asked who it is.
    std::set<ProcessId> ended_;
    std::int64_t start_ns_ = nanoseconds_since_1970();
    bool has_seen_python_ = false;
    bool has_reported_ = false;
};

}  // namespace

ExitStatus catch_incidents(const WrapperOptions& program, const CatchOptions& options,
                           const std::function<void(const CatchEvent&)>& listener) {
    return Catcher(program, options, listener).run();
}

}  // namespace pycudadbg::core
