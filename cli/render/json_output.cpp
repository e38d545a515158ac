#include "cli/render/json_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "cli/render/fact_json.hpp"
#include "core/cuda/blame_json.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/numbers/comparison.hpp"
#include "core/stack/stack_json.hpp"
#include "core/util/users_files.hpp"

namespace pycudadbg::cli {
namespace {

using core::Json;

constexpr int schema_version = 1;

const char* name_of(gdb::StopReason reason) {
    switch (reason) {
        case gdb::StopReason::entry: return "entry";
        case gdb::StopReason::breakpoint: return "breakpoint";
        case gdb::StopReason::step: return "step";
        case gdb::StopReason::interrupt: return "interrupt";
        case gdb::StopReason::signal: return "signal";
        case gdb::StopReason::exception: return "exception";
        case gdb::StopReason::test_failure: return "test-failure";
        case gdb::StopReason::cuda_fault: return "cuda-fault";
        case gdb::StopReason::cuda_error: return "cuda-error";
        case gdb::StopReason::bad_number: return "bad-number";
    }
    return "";
}

const char* name_of(core::Finding::Status status) {
    switch (status) {
        case core::Finding::Status::ok: return "ok";
        case core::Finding::Status::warning: return "warning";
        case core::Finding::Status::error: return "error";
    }
    return "";
}

Json with_thread(Json record, const gdb::View& view) {
    record["pid"] = core::number(view.pid);
    record["tid"] = core::number(view.os_thread);
    record["process"] = view.process.number;
    if (view.process.rank) record["rank"] = *view.process.rank;
    if (view.gpu) record["cuda"] = {{"block", view.gpu->block}, {"thread", view.gpu->thread}};
    return record;
}

Json with_stack(Json record, const gdb::View& view) {
    return core::with_frames(with_thread(std::move(record), view), view.stack);
}

Json record_for(const gdb::Waiting& waiting) { return {{"type", "waiting"}, {"pid", core::number(waiting.pid)}}; }

Json record_for(const gdb::Stopped& stopped) {
    Json record = {{"type", "stop"}, {"reason", name_of(stopped.cause.reason)}};
    if (stopped.cause.breakpoint) record["breakpoint"] = *stopped.cause.breakpoint;
    if (!stopped.cause.signal.empty()) record["signal"] = stopped.cause.signal;
    if (!stopped.cause.detail.empty()) record["detail"] = stopped.cause.detail;
    record = with_stack(std::move(record), stopped.view);
    if (const auto& bad = stopped.cause.bad_number) {
        record["origin"] = core::with_frames(Json::object(), bad->birth.place.stack);
        return core::with_bad_number(std::move(record), *bad);
    }
    return stopped.cause.blame ? core::with_blame(std::move(record), *stopped.cause.blame) : record;
}

Json record_for(const gdb::Exited& exited) {
    Json record = {{"type", "exit"}, {"status", exited.status.code}};
    if (exited.status.signal != 0) record["signal"] = core::signal_name(exited.status.signal);
    return record;
}

Json record_for(const gdb::StackShown& shown) { return with_stack({{"type", "stack"}}, shown.view); }

Json record_for(const gdb::FocusMoved& moved) {
    Json record = with_thread({{"type", "focus"}}, moved.view);
    record["index"] = moved.view.selected;
    record["frame"] = core::frame_json(moved.view.stack.frames.at(moved.view.selected));
    return record;
}

Json record_for(const gdb::Value& value) {
    return {{"type", "value"}, {"expression", value.expression}, {"value", value.text}};
}

Json record_for(const gdb::Message& message) { return {{"type", "message"}, {"text", message.text}}; }

Json record_for(const core::Finding& finding) {
    Json record = {{"type", "finding"},
                   {"status", name_of(finding.status)},
                   {"code", finding.code},
                   {"cause", finding.cause},
                   {"remedy", finding.remedy}};
    if (!finding.reason.empty()) record["reason"] = finding.reason;
    return record;
}

Json record_for(const gdb::Fact& fact) { return fact_record(fact); }

Json record_for(const gdb::SourceShown& shown) {
    Json record = {{"type", "source"}, {"file", shown.file.native()}};
    if (shown.current_line > 0) record["current_line"] = shown.current_line;
    const auto source = shown.read();
    if (!source) return record;
    Json& listed = record["lines"] = Json::array();
    for (int line = std::max(shown.first_line, 1); line <= shown.last_line && line <= std::ssize(*source); ++line)
        listed.push_back({{"line", line}, {"text", (*source)[static_cast<std::size_t>(line - 1)]}});
    return record;
}

Json record_for(const core::ModuleReport& module) {
    return {{"type", "module"},
            {"name", module.name},
            {"file", module.file.native()},
            {"host",
             {{"debug", module.files_with_debug_info},
              {"optimized", module.optimized_files},
              {"none", module.files_without_debug_info}}},
            {"device",
             {{"debug", module.device.with_debug_info},
              {"lines", module.device.with_lines_only},
              {"none", module.device.with_neither}}},
            {"architectures", core::architecture_names(module.device)}};
}

Json with_line(Json record, const core::CallSite& site) {
    if (!site.line.file.empty())
        record.update({{"function", site.line.function}, {"file", site.line.file.native()}, {"line", site.line.line}});
    return record;
}

Json with_cost(Json record, const core::CostRow& row) {
    const core::CallCost& cost = row.cost;
    record.update({{"count", cost.count},
                   {"errors", cost.errors},
                   {"total_ns", cost.total_ns},
                   {"mean_ns", cost.mean_ns()},
                   {"max_ns", cost.longest_ns},
                   {"runtime", row.runtime_calls}});
    return record;
}

Json record_for(const core::TracedCall& traced) {
    Json record = {{"type", "cuda-call"},
                   {"name", traced.site.name},
                   {"pid", core::number(traced.pid)},
                   {"tid", traced.call.thread},
                   {"start_ns", traced.since_start_ns},
                   {"duration_ns", traced.call.duration_ns},
                   {"result", core::cuda_result_name(traced.call.result)}};
    if (!traced.arguments.empty()) record["arguments"] = traced.arguments;
    if (!traced.site.runtime_call.empty()) record["runtime"] = traced.site.runtime_call;
    if (traced.call.was_overridden) record["overridden"] = true;
    return with_line(std::move(record), traced.site);
}

Json record_for(const gdb::KernelsShown& shown) {
    Json record = {{"type", "kernels"}, {"pid", core::number(shown.pid)}};
    if (shown.rank) record["rank"] = *shown.rank;
    record["kernels"] = core::running_kernels_json(shown.kernels);
    return record;
}

Json record_for(const core::JobReport& report) {
    Json job = {{"type", "job"}, {"silent_ranks", report.silent_ranks}};
    if (report.first_failure != nullptr) job["first_failure"] = *report.first_failure->process.rank;
    if (report.odd_rank) job["odd_rank"] = *report.odd_rank;
    return job;
}

Json record_for(const core::RanksCompared& compared) { return record_for(compared.report); }

Json record_for(const core::CaptureSaved& saved) {
    const core::CapturedLaunch& launch = saved.launch;
    Json record = {{"type", "capture"},
                   {"folder", saved.folder.native()},
                   {"kernel", {{"name", launch.kernel}, {"grid", launch.grid}, {"block", launch.block}}},
                   {"bytes", launch.bytes_saved()},
                   {"outcome", core::outcome_json(launch.outcome)}};
    if (launch.fault != 0) record["result"] = core::cuda_result_name(launch.fault);
    if (launch.replay_number != 0) record["replay_number"] = launch.replay_number;
    return core::with_frames(std::move(record), launch.stack);
}

Json record_for(const core::BufferDifference& difference) {
    Json record = {{"name", difference.name},
                   {"start", difference.start.value},
                   {"elements", difference.elements},
                   {"count", difference.count},
                   {"index", difference.first},
                   {"captured", difference.first_captured},
                   {"replayed", difference.first_replayed}};
    if (!difference.type.empty()) record.update({{"dtype", difference.type}, {"not_finite", difference.not_finite}});
    if (difference.largest) record["largest"] = *difference.largest;
    if (difference.allocation) record["allocation"] = core::allocation_json(*difference.allocation);
    return record;
}

Json record_for(const core::OutputCompared& compared) {
    Json record = {{"type", "check"}, {"bytes", compared.bytes}, {"differences", Json::array()}};
    for (const core::BufferDifference& each : compared.differences) record["differences"].push_back(record_for(each));
    return record;
}

Json record_for(const core::SanitizerVerdict& verdict) {
    return {{"type", "sanitizer"}, {"tool", verdict.tool}, {"problems", verdict.problems}, {"report", verdict.report}};
}

Json record_for(const core::ChecksumsSaved& saved) {
    return {{"type", "checksums"}, {"file", saved.file.native()}, {"operations", saved.operations}};
}

Json record_for(const gdb::ProcessEnded& /*ended*/) { return nullptr; }
Json record_for(const gdb::Resuming& /*resuming*/) { return nullptr; }

void write_record(std::string& lines, const Json& record) {
    if (!record.is_null()) lines += core::json_line(record);
}

void write_event(std::string& lines, const auto& event) { write_record(lines, record_for(event)); }

void write_event(std::string& lines, const gdb::SnapshotShown& shown) {
    Json record = {{"type", "stack"}, {"pid", core::number(shown.process.pid)}};
    if (shown.process.rank) record["rank"] = *shown.process.rank;
    for (const core::ThreadSnapshot& thread : shown.process.threads)
        write_record(lines, core::with_thread_snapshot(record, thread));
    for (const core::ProcessSnapshot* other : shown.alike) write_event(lines, gdb::SnapshotShown{*other});
}

void write_event(std::string& lines, const core::JobReport& report) {
    write_record(lines, record_for(report));
    for (const core::RankGroup& group : report.groups) {
        Json record = core::stop_record(*group.first);
        record["ranks"] = group.ranks;
        write_record(lines, record);
    }
}

void write_event(std::string& lines, const gdb::ProcessListed& listed) {
    for (const auto& [label, pid, is_in_focus, state, command] : listed.entries) {
        Json record = {{"type", "process"},    {"process", label.number}, {"pid", core::number(pid)},
                       {"focus", is_in_focus}, {"state", state},          {"command", command}};
        if (label.rank) record["rank"] = *label.rank;
        write_record(lines, record);
    }
}

void write_event(std::string& lines, const core::IncidentShown& shown) {
    write_record(lines, core::stop_record(shown.incident));
    if (shown.incident.kind == core::Incident::Kind::hang)
        write_event(lines, gdb::SnapshotShown{shown.incident.process});
}

void write_event(std::string& lines, const core::RunsCompared& compared) {
    const core::Comparison& comparison = compared.comparison;
    if (comparison.difference) write_record(lines, core::difference_record(*comparison.difference, comparison));
    write_record(lines, core::comparison_record(comparison));
}

void write_event(std::string& lines, const core::TraceSummary& summary) {
    for (const core::CostRow& row : summary.calls)
        write_record(lines, with_cost({{"type", "call"}, {"name", row.site.name}}, row));
    for (const core::CostRow& row : summary.lines)
        write_record(lines, with_cost(with_line({{"type", "line"}, {"call", row.site.name}}, row.site), row));
    for (const core::CostRow& row : summary.kernels)
        write_record(lines, with_cost({{"type", "kernel"}, {"name", row.site.kernel}}, row));
    write_record(lines, {{"type", "trace"}, {"processes", summary.processes}, {"dropped", summary.dropped}});
}

void write_event(std::string& lines, const core::ModuleTable& table) {
    for (const core::ModuleReport& module : table.modules) write_event(lines, module);
}

}  // namespace

JsonOutput::JsonOutput(const core::Path& path)
    : file_(path == "-" ? core::OutputFile(core::Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)), path)
                        : core::open_users_output(path)) {
    write(core::json_line({{"type", "start"}, {"schema", schema_version}, {"version", PYCUDADBG_VERSION}}));
}

std::string json_lines(const gdb::Event& event) {
    std::string lines;
    std::visit([&](const auto& each) { write_event(lines, each); }, event);
    return lines;
}

}  // namespace pycudadbg::cli
