#include "core/numbers/checksum_recorder.hpp"

namespace pycudadbg::core {

void ChecksumRecorder::watch(std::shared_ptr<CallLogReader> log) {
    OperationReader reader({*log, user_code_, jit_, report_}, call_log::OperationLog::Purpose::checksums);
    const auto rank = ranks_.rank_of(log->pid());
    processes_.add(std::move(log), {std::move(reader), rank ? std::optional(rank->number) : std::nullopt});
}

void ChecksumRecorder::take(const RuntimeReport& report) {
    if (report.is<protocol::PythonStarted>()) return static_cast<void>(ranks_.meet(report.pid));  // It gets no agent.
    if (const auto* asks = report.as<protocol::JitAsks>()) return jit_.take(report, report.fields_of(asks->question));
    if (!processes_.answer(report)) report.answer(protocol::Answer::proceed);
}

// What depends on timing or on a cache is left out.
void ChecksumRecorder::record(Recorded& process, bool has_ended) {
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
