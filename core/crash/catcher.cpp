#include "core/crash/catcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <thread>

#include "core/crash/evidence_folder.hpp"
#include "core/crash/gpu_fault_watch.hpp"
#include "core/crash/hang_report.hpp"
#include "core/crash/hang_watch.hpp"
#include "core/crash/nan_hunt.hpp"
#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Clock = std::chrono::steady_clock;

// Open MPI kills all ranks outright as soon as one has died of its SIGTERM, so each leaves the others time to be looked
// at.
constexpr std::chrono::milliseconds wait_for_other_ranks{500};

class Catcher {
public:
    Catcher(const WrapperOptions& program, const CatchOptions& options, CatchListener listener)
        : options_(options),
          listener_(std::move(listener)),
          user_code_globs_(program.user_code),
          user_code_(user_code_for(program.launch.target, program.launch.folder, program.user_code)),
          program_(
              program, [this](RuntimeReport report) { on_report(std::move(report)); }, listener_),
          jit_(user_code_, program_.folder(), listener_),
          publisher_(options, user_code_, ranks_, jit_, listener_),
          gpu_(program_.folder().path(), options, user_code_, publisher_, listener_) {
        const DebugFileLocator checked(options.symbol_files, {}, listener_);
        program_.launch().inject(RuntimePart::crash_handler);
        program_.launch().inject(RuntimePart::kernel_notes);
        gpu_.prepare(program_);
        // A rank may have a handler of its own, which ours does not see past.
        program_.before_termination([this] {
            for (const ProcessId pid : ranks_.ranks()) record_termination(pid, std::nullopt);
            if (ranks_.ranks().size() == 1) std::this_thread::sleep_until(ranks_may_end_at_);
        });
        if (options.nans) nans_.emplace(options, user_code_, jit_, publisher_, listener_);
        if (options.hang_limit) hang_watch_.emplace(*options.hang_limit, user_code_, listener_);
        if (const auto problem = check_evidence_folder(options.folder)) listener_(*problem);
    }

    ExitStatus run() {
        program_.wake_every(hang_watch_ ? hang_watch_->period() : std::chrono::milliseconds(200));
        const ExitStatus status = program_.run([this](bool has_ended) { look(has_ended); });
        record_exit(status);
        if (!has_seen_python_) {
            listener_(warning("launch.no-python", "the program never started a Python that could be watched",
                              "check that it does, that the interpreter is dynamically linked, and that nothing clears "
                              "LD_PRELOAD or PYCUDADBG_SOCKET on the way"));
        } else if (!publisher_.has_published() && std::ranges::count(protocol::crash_signals, status.signal) > 0) {
            listener_(warning(
                "catch.missed",
                fmt::format("{} ended the program without passing our handler", signal_name(status.signal)),
                "it was blocked, or another handler ended the process itself; `pycudadbg run` sees it either way"));
        }
        return status;
    }

private:
    void on_report(RuntimeReport report) {
        if (report.is<protocol::Crashed, protocol::SanitizerError>()) return crashes_.push_back(std::move(report));
        if (report.is<protocol::CrashHandlerOffered>()) return on_python_started(report);
        if (report.is<protocol::PythonStarted>()) return;  // So it gets no agent.
        if (const auto* asks = report.as<protocol::JitAsks>())
            return jit_.take(report, report.fields_of(asks->question));
        if (nans_ && nans_->answer(report)) return;
        if (report.is<protocol::UncaughtException>()) return on_uncaught_exception(report);
        if (report.is<protocol::CallLogOffered>()) {
            if (auto log = gpu_.on_call_log_offered(report); log && nans_) nans_->watch(std::move(log));
        }
        if (report.is<protocol::GraphInputFreed>()) gpu_.on_graph_input_freed(report);
        if (report.is<protocol::CudaError>()) return gpu_.on_cuda_error(std::move(report));
        report.answer(protocol::Answer::proceed);
    }

    void on_python_started(const RuntimeReport& report) {
        if (!std::exchange(has_seen_python_, true) && options_.sanitizes) program_.send_signals_to(report.pid);
        const bool may_be_rank = ranks_.meet(report.pid);
        if (!ranks_.awaits_rank(report.pid) && ranks_.is_rank(report.pid))
            last_rank_ = publisher_.incident_in(report.pid);
        report.answer(may_be_rank ? protocol::Answer::watch_ending : protocol::Answer::proceed);
    }

    void on_uncaught_exception(const RuntimeReport& report) {
        const auto fields = report.fields_of(report.as<protocol::UncaughtException>()->description);
        if (fields.empty() || !ranks_.is_rank(report.pid) || gpu_.has_faulted(report.pid)) return;
        Incident incident = publisher_.incident_in(report.pid);
        incident.kind = Incident::Kind::exception;
        incident.detail = fields.front();
        incident.stack.frames = traceback_in(std::span(fields).subspan(1));
        user_code_.mark(incident.stack);
        publisher_.publish(std::move(incident), {});
    }

    // With no core file, as there may be thousands of these.
    void record_termination(ProcessId pid, const std::optional<Crash>& handler) {
        if (!ranks_.is_rank(pid) || publisher_.has_published_end_of(pid) || !is_python(pid)) return;
        ranks_may_end_at_ = Clock::now() + wait_for_other_ranks;
        Incident incident = publisher_.incident_in(pid);
        incident.kind = Incident::Kind::terminated;
        incident.signal = signal_name(SIGTERM);
        Capture captured = publisher_.capture_process(pid, handler, Depth::stacks);
        std::ranges::stable_partition(captured.process.threads,
                                      [&](const auto& thread) { return thread.id == incident.thread; });
        publisher_.publish(std::move(incident), std::move(captured));
    }

    // Where we have started just one rank, we know how it ended, though it was killed outright.
    void record_exit(ExitStatus status) {
        if (status.code == 0 || ranks_.ranks() != std::vector{last_rank_.process.pid} ||
            publisher_.has_published_end_of(last_rank_.process.pid))
            return;
        last_rank_.kind = Incident::Kind::exit;
        last_rank_.detail = describe(status);
        last_rank_.time_ns = nanoseconds_since_1970();
        publisher_.publish(last_rank_, {});
    }

    void look(bool has_ended) {
        if (nans_) nans_->look(has_ended);
        while (!crashes_.empty()) {
            RuntimeReport crash = std::move(crashes_.front());
            crashes_.pop_front();
            on_crash(std::move(crash));
        }
        if (!ending_ranks_.empty() && Clock::now() >= ranks_may_end_at_) ending_ranks_.clear();
        gpu_.look(has_ended);
        if (hang_watch_) look_for_hang(has_ended);
    }

    void on_crash(RuntimeReport report) {
        const auto* crashed = report.as<protocol::Crashed>();
        const Crash crash = crashed != nullptr
                                ? Crash{crashed->signal, report.thread, {crashed->crash}}
                                : Crash{0, report.thread, {report.as<protocol::SanitizerError>()->crash}};
        if (crash.signal == SIGTERM) {
            record_termination(report.pid, crash);
            return ending_ranks_.push_back(std::move(report));
        }
        if (gpu_.takes_crash(report)) return;
        Incident incident = publisher_.incident_in(report.pid);
        Capture captured = publisher_.capture_process(report.pid, crash);
        report.connection = {};  // It may die now.
        if (crash.signal == 0) {
            incident.kind = Incident::Kind::exception;
        } else {
            incident.signal = signal_name(crash.signal);
        }
        incident.detail = captured.detail;
        incident.thread = crash.thread;
        publisher_.publish(std::move(incident), std::move(captured));
    }

    void look_for_hang(bool has_ended) {
        if (!hang_report_ && !has_ended) {
            std::vector<ProcessId> stuck = hang_watch_->look(gpu_.progress());
            std::erase_if(stuck, [this](ProcessId pid) { return ranks_.is_bystander(pid); });
            if (!stuck.empty())
                hang_report_.emplace(
                    HangReport::Parts{publisher_, gpu_, program_.folder(), user_code_globs_, listener_}, stuck,
                    *options_.hang_limit);
        }
        if (hang_report_ && hang_report_->try_to_publish(has_ended)) hang_report_.reset();
    }

    const CatchOptions& options_;
    CatchListener listener_;
    std::vector<std::string> user_code_globs_;
    UserCode user_code_;
    WrappedProgram program_;
    RankWatch ranks_;
    JitNotes jit_;
    Publisher publisher_;
    GpuFaultWatch gpu_;
    std::optional<NanHunt> nans_;
    std::optional<HangWatch> hang_watch_;
    std::optional<HangReport> hang_report_;
    std::deque<RuntimeReport> crashes_;
    std::vector<RuntimeReport> ending_ranks_;
    Clock::time_point ranks_may_end_at_;
    Incident last_rank_;  // Made while the process could be asked who it is.
    bool has_seen_python_ = false;
};

}  // namespace

ExitStatus catch_incidents(const WrapperOptions& program, const CatchOptions& options, const CatchListener& listener) {
    return Catcher(program, options, listener).run();
}

}  // namespace pycudadbg::core
