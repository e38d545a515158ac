#include "core/trace/trace.hpp"

#include <fmt/core.h>

#include <list>

#include "core/numbers/check_setup.hpp"
#include "core/numbers/checksum_recorder.hpp"
#include "core/process/proc.hpp"
#include "core/trace/call_reader.hpp"
#include "core/trace/timeline.hpp"

namespace pycudadbg::core {
namespace {

class TraceRun {
public:
    TraceRun(const WrapperOptions& program, const TraceOptions& options,
             std::function<void(const TraceEvent&)> listener)
        : options_(options),
          listener_(std::move(listener)),
          settings_{.records_calls = true, .overrides = parse_overrides(options.overrides)},
          user_code_(user_code_for(program.launch.target, program.launch.folder, program.user_code)),
          sites_(user_code_, options.only),
          program_(
              program, [this](const RuntimeReport& report) { on_report(report); }, listener_) {
        program_.launch().inject(RuntimePart::cuda_interposer);
        if (!options.checksums.empty()) {
            checksums_.emplace(options.checksums, user_code_, program_.folder(), listener_);
            program_.launch().inject(RuntimePart::kernel_notes);
            settings_ = with_checks(settings_);
            settings_.records_calls = options.shows_calls || !options.timeline.empty() || !options.only.empty();
        }
        if (!options.timeline.empty()) timeline_.emplace(options.timeline);
        if (timeline_ || options.shows_calls) sink_ = [this](const TracedCall& call) { show(call); };
    }

    ExitStatus run() {
        return program_.run([this](bool has_ended) {
            read_calls(has_ended);
            if (checksums_) checksums_->read(has_ended);
            if (has_ended) conclude();
        });
    }

private:
    void on_report(const RuntimeReport& report) {
        if (!report.is<protocol::CallLogOffered>()) return checksums_ ? checksums_->take(report) : void();
        if (timeline_) timeline_->name_process(report.pid, command_line_of(report.pid));
        if (std::shared_ptr shared = CallLogReader::accept(report, settings_, listener_)) {
            if (checksums_) checksums_->watch(shared);
            readers_.emplace_back(std::move(shared), sites_, start_ns_);
            if (++processes_ == 1) program_.wake_every(std::chrono::milliseconds(5));
            report.answer(protocol::Answer::proceed);
        }
    }

    void show(const TracedCall& call) {
        if (options_.shows_calls) listener_(call);
        if (timeline_) timeline_->add(call);
    }

    void read_calls(bool has_ended) {
        readers_.remove_if([&](CallReader& reader) {
            const bool is_last_time = has_ended || !reader.shared().is_in_use();
            reader.read(sink_, is_last_time);
            check_override_library(reader.shared().raw());
            if (is_last_time) take_totals(reader);
            return is_last_time;
        });
        if (timeline_) timeline_->flush();
    }

    void check_override_library(const call_log::CallLog& log) {
        if (log.override_problem.front() == '\0' || std::exchange(has_refused_library_, true)) return;
        listener_(warning("trace.override-failed",
                          "the override library did not load: " + text_in(log.override_problem),
                          "mend that and run again; this run uses the driver's own functions"));
    }

    void take_totals(const CallReader& reader) {
        const call_log::CallLog& log = reader.shared().raw();
        dropped_ += reader.dropped();
        entry_points_missed_ += log.entry_points_missed;
        for (std::size_t i = 0; i < most_calls_towards_failure_.size(); ++i)
            most_calls_towards_failure_[i] =
                std::max(most_calls_towards_failure_[i], log.calls_towards_failure[i].load());
    }

    void conclude() {
        TraceSummary summary = summarize_calls(sites_.all());
        summary.processes = processes_;
        summary.dropped = dropped_;
        summary.rows_shown = options_.rows_shown;
        if (settings_.records_calls) listener_(summary);
        if (const auto saved = checksums_ ? checksums_->close() : std::nullopt) listener_(*saved);
        for (std::size_t i = 0; i < options_.overrides.failures.size(); ++i) {
            const call_log::ForcedFailure& failure = settings_.overrides.failures.at(i);
            if (most_calls_towards_failure_[i] >= failure.first) continue;
            listener_(warning(
                "trace.override-unused",
                fmt::format("`--fail {}` failed nothing: no process called {} more than {} times",
                            options_.overrides.failures[i], text_in(failure.name), most_calls_towards_failure_[i]),
                "take the name and the count from the table of calls"));
        }
        if (dropped_ > 0) {
            listener_(warning(
                "trace.incomplete",
                fmt::format("{} calls are missing, as pycudadbg was held up or their process was killed", dropped_),
                "with --calls, send the output to a file, or narrow it with --only"));
        }
        if (entry_points_missed_ > 0) {
            listener_(
                warning("trace.incomplete",
                        fmt::format("the program looked up over {} entry points, and calls to the rest are missing",
                                    call_log::most_entry_points),
                        "please report this"));
        }
        if (const auto failure = timeline_ ? timeline_->close() : std::nullopt) listener_(as_warning(*failure));
    }

    const TraceOptions& options_;
    std::function<void(const TraceEvent&)> listener_;
    call_log::Settings settings_;
    UserCode user_code_;
    CallSites sites_;
    WrappedProgram program_;
    std::optional<Timeline> timeline_;
    std::optional<ChecksumRecorder> checksums_;
    CallReader::Sink sink_;
    std::list<CallReader> readers_;
    std::uint64_t start_ns_ = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();

    std::size_t processes_ = 0;
    std::uint64_t dropped_ = 0;
    std::uint64_t entry_points_missed_ = 0;
    std::array<std::uint64_t, call_log::Overrides{}.failures.size()> most_calls_towards_failure_{};
    bool has_refused_library_ = false;
};

}  // namespace

ExitStatus trace(const WrapperOptions& program, const TraceOptions& options,
                 const std::function<void(const TraceEvent&)>& listener) {
    return TraceRun(program, options, listener).run();
}

}  // namespace pycudadbg::core
