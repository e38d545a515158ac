#include "core/numbers/checksum_recorder.hpp"

#include "core/numbers/check_setup.hpp"

namespace pycudadbg::core {

void ChecksumRecorder::watch(std::shared_ptr<CallLogReader> log) {
    const ProcessId pid = log->pid();
    if (auto earlier = processes_.extract(pid)) read(earlier.mapped(), true);  // It has become another program.
    OperationReader reader({*log, user_code_, jit_, report_}, call_log::OperationLog::Purpose::checksums);
    const auto rank = ranks_.rank_of(pid);
    processes_.emplace(pid,
                       Recorded{std::move(log), std::move(reader), rank ? std::optional(rank->number) : std::nullopt});
}

void ChecksumRecorder::take(const RuntimeReport& report) {
    if (report.is<protocol::PythonStarted>()) return static_cast<void>(ranks_.meet(report.pid));  // It gets no agent.
    if (report.is<protocol::JitOffered>()) return report.answer(protocol::Answer::check_operations);
    if (const auto* asks = report.as<protocol::JitAsks>()) {
        const auto fields = report.fields_of(asks->question);
        if (const auto finding = unobserved_in(fields)) report_(*finding);
        return jit_.take(report, fields);
    }
    const auto process = processes_.find(report.pid);
    if (process == processes_.end()) return;
    if (report.is<protocol::KernelToCheck>()) return describe_parameters(report, *process->second.log);
    const auto* logged = report.as<protocol::OperationsLogged>();
    if (logged != nullptr && logged->is_urgent) read(process->second, false);
    report.answer(protocol::Answer::proceed);
}

void ChecksumRecorder::read(bool has_ended) {
    for (auto each = processes_.begin(); each != processes_.end();) {
        const bool is_gone = has_ended || !each->second.log->is_in_use();
        read(each->second, is_gone);
        each = is_gone ? processes_.erase(each) : std::next(each);
    }
}

// What depends on timing or on a cache is left out.
void ChecksumRecorder::read(Recorded& process, bool has_ended) {
    while (const auto operation = process.reader.next(has_ended)) {
        const OperationSite& site = *operation->site;
        if (operation->kind == call_log::Operation::Kind::end_of_formula || site.is_compiling || site.is_autotuning ||
            site.is_loading_data)
            continue;
        if (!process.number) process.number = processes_of_rank_[process.rank]++;
        const int thread = process.threads.try_emplace(operation->thread, process.threads.size()).first->second;
        writer_.add(*operation, {process.rank, *process.number, thread}, process.reader);
    }
    writer_.flush();
    if (has_ended && process.number) process.reader.conclude();
}

std::optional<ChecksumsSaved> ChecksumRecorder::close() {
    const auto failure = writer_.close();
    if (failure) report_(as_warning(*failure));
    return failure ? std::nullopt : std::optional(ChecksumsSaved{file_, writer_.count()});
}

}  // namespace pycudadbg::core
