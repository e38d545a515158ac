#include "runtime/checks/checked_operation.hpp"

#include "runtime/checks/cpu_scan.hpp"
#include "runtime/checks/gpu_scanner.hpp"
#include "runtime/checks/recordings.hpp"
#include "runtime/checks/regions.hpp"

namespace pycudadbg::runtime {
namespace {

using OperandRole = Operand::Role;
using When = Operand::Scan;

bool looks_for_nans(const OperationLog& log) { return log.purpose != OperationLog::Purpose::checksums; }

}  // namespace

void log_operation(const Operation& operation, unsigned recording, OperationLog& log) {
    if (recording != 0) return record_operation(operation, recording);
    log.operations.add(operation);
    follow_up(log);
}

CheckedOperation::CheckedOperation(const Operation& origin, OperationLog& log)
    : record(origin), log_(log), cpu_time_(new_cpu_time()) {
    record.began_at = log.operations.head;
}

void CheckedOperation::add(const Tensor& tensor, OperandRole role, std::size_t argument, Leftovers leftovers) {
    const bool is_floating = format_of(tensor.shape.scalar_type).is_floating();
    const bool can_matter = is_floating || !looks_for_nans(log_);
    if (count_elements(tensor.shape) == 0 || (!can_matter && role != OperandRole::input)) return;
    const bool is_wanted = can_matter && record.kind != Operation::Kind::collective;
    Pending added{
        tensor.place,
        is_wanted ? job_for(tensor) : std::nullopt,
        {{role, When::none, is_floating, static_cast<std::uint16_t>(argument), intern_shape(tensor.shape), tensor.data},
         std::nullopt}};
    if (is_wanted && !added.job && role == OperandRole::output) ++log_.unchecked;
    if (added.job) {
        const Depths depths = depths_for(log_);
        added.logged.operand.scan = When::always;
        added.job->depth = role == OperandRole::output ? depths.of_outputs : depths.of_inputs;
        added.job->leftovers = looks_for_nans(log_) ? leftovers : Leftovers::ignored;
        // Their range is not worth its time.
        const bool is_upload = record.kind == Operation::Kind::copy && !tensor.place.is_gpu() && recording_.has_value();
        if (looks_for_nans(log_) && (role == OperandRole::leftovers || is_upload)) added.job->depth = depths.of_outputs;
    }
    if (tensor.place.is_gpu() && !recording_) recording_ = recording_at(tensor.place);
    if (role == OperandRole::input && can_share_checksums(added)) use_known_checksum(added);
    pending_.add(added);
}

// A kernel can write through pointers that we do not see, and a graph's scans run at another time.
bool CheckedOperation::can_share_checksums(const Pending& operand) const {
    return !looks_for_nans(log_) && operand.job && operand.place.is_gpu() && recording() == 0 &&
           record.kind != Operation::Kind::kernel;
}

void CheckedOperation::use_known_checksum(Pending& input) const {
    constexpr std::uint64_t most_age = scan::results_kept / 8;  // It must outlast the launcher's reading.
    const auto earlier = operand_with_checksum(*input.job);
    if (!earlier || log_.operands.head - *earlier > most_age) return;
    input.logged.operand.same_as = earlier;
    input.logged.operand.scan = When::none;
    input.job.reset();
}

void CheckedOperation::note_leftovers_in(const Tensor& tensor) const {
    auto job = looks_for_nans(log_) && count_elements(tensor.shape) > 0 ? job_for(tensor) : std::nullopt;
    if (!job || !job->format.is_floating()) return;
    job->leftovers = Leftovers::noted;
    scan_on_cpu(*job, cpu_time_);
}

void CheckedOperation::note_launch(std::uint64_t sequence) {
    ++record.launches;
    record.last_launch = sequence;
}

bool CheckedOperation::has_output() const { return std::ranges::any_of(pending_, &Pending::is_output); }

void CheckedOperation::scan_before() {
    scan_on_cpu_those(OperandRole::input, false);
    scan_on_cpu_those(OperandRole::leftovers, false);
    record.before = log_and_queue(true);
}

void CheckedOperation::finish() {
    if (!has_output()) return;
    // An upload reads its source later than we do, so we cannot say what it was given.
    const auto is_on_cpu = [](const Pending& each) { return !each.place.is_gpu(); };
    record.may_be_given_nan = record.may_be_given_nan || (record.kind == Operation::Kind::copy && recording_ &&
                                                          std::ranges::any_of(pending_, is_on_cpu));
    scan_on_cpu_those(OperandRole::output, false);
    const auto may_be_special = [&](const Pending& each) {
        const auto& tally = each.logged.tally;
        return each.is_output() && (!tally || tally->nans.count + tally->infinities.count > 0);
    };
    scan_on_cpu_those(OperandRole::input, looks_for_nans(log_) && std::ranges::none_of(pending_, may_be_special));
    if (looks_for_nans(log_)) spare_gpu_inputs();
    record.after = log_and_queue(false);
    log_operation(record, recording(), log_);
}

void CheckedOperation::scan_on_cpu_those(OperandRole role, bool can_be_spared) {
    for (Pending& each : pending_) {
        if (each.place.is_gpu() || !each.job || each.logged.tally || each.logged.operand.role != role) continue;
        if (can_be_spared) {
            each.logged.operand.scan = When::if_output_is_special;
        } else {
            each.logged.tally = scan_on_cpu(*each.job, cpu_time_);
        }
    }
}

// The outputs' scans tell the inputs' whether to run, so they must be ahead of them on one stream.
void CheckedOperation::spare_gpu_inputs() {
    const Place place = std::ranges::find_if(pending_, &Pending::is_output)->place;
    if (std::ranges::any_of(pending_, [&](const Pending& each) { return each.is_output() && each.place != place; }))
        return;
    for (Pending& each : pending_) {
        if (!each.is_output() && each.job && !each.is_in_log && place.is_gpu() && each.place == place)
            each.logged.operand.scan = When::if_output_is_special;
    }
}

call_log::Span CheckedOperation::log_and_queue(bool only_gpus) {
    ShortList<Pending*> chosen;
    ShortList<LoggedOperand> operands;
    for (Pending& each : pending_) {
        if (each.is_in_log || (only_gpus && !each.place.is_gpu())) continue;
        each.is_in_log = true;
        chosen.add(&each);
        operands.add(each.logged);
    }
    if (operands.size() == 0) return {};
    const call_log::Span span =
        recording() != 0 ? record_operands(operands, recording()) : log_operands(operands, log_);
    for (std::size_t index = 0; index < span.count && !only_gpus; ++index) {
        if (can_share_checksums(*chosen[index])) note_checksum(*chosen[index]->job, span.first + index);
    }
    queue(chosen, span, When::always);
    queue(chosen, span, When::if_output_is_special);
    return span;
}

void CheckedOperation::queue(std::span<Pending* const> logged, call_log::Span span, When when) {
    const auto is_due = [&](const Pending* each) { return each->place.is_gpu() && each->logged.operand.scan == when; };
    if (std::ranges::none_of(logged, is_due)) return;
    scan::Batch batch;
    batch.recording = recording();
    batch.first_operand = record.before.count > 0 ? record.before.first : span.first;
    unsigned entries = 0;
    Place place;
    const auto launch = [&] {
        // One graph cannot wait for another stream's work, nor that for a graph.
        const bool has_failed =
            entries > 0 && (recording_at(place) != batch.recording || !queue_scans(batch, entries, place, log_));
        if (has_failed && batch.recording != 0) void_recording(batch.recording);
        if (has_failed && batch.recording == 0) {
            ++log_.unchecked;
            for (const scan::Batch::Entry& entry : std::span(batch.entries, entries)) {
                if (Operand* operand = log_.operands.find(entry.operand)) operand->scan = When::none;
            }
        }
        entries = 0;
    };
    for (std::size_t index = 0; index < span.count; ++index) {
        const Pending& each = *logged[index];
        if (!is_due(&each)) continue;
        if (entries == scan::Batch::most_entries || each.place != place) launch();
        place = each.place;
        batch.entries[entries++] = {.job = *each.job,
                                    .operand = span.first + index,
                                    .opens_gate = each.is_output(),
                                    .is_gated = when == When::if_output_is_special};
    }
    launch();
}

}  // namespace pycudadbg::runtime
