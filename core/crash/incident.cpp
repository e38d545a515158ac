#include "core/crash/incident.hpp"

#include "core/binary/function_name.hpp"
#include "core/cuda/gpu_signals.hpp"
#include "core/process/ranks.hpp"
#include "core/stack/stack_json.hpp"

namespace pycudadbg::core {

NLOHMANN_JSON_SERIALIZE_ENUM(Incident::Kind, {{Incident::Kind::signal, "signal"},
                                              {Incident::Kind::gpu_fault, "cuda-fault"},
                                              {Incident::Kind::hang, "hang"},
                                              {Incident::Kind::exception, "exception"},
                                              {Incident::Kind::exit, "exit"},
                                              {Incident::Kind::terminated, "terminated"}})

Incident with_fault(Incident incident, KernelFault fault) {
    incident.kind = Incident::Kind::gpu_fault;
    incident.signal = std::move(fault.signal);
    incident.detail = std::move(fault.detail);
    incident.gpu = fault.place;
    incident.stack = std::move(fault.stack);
    incident.kernel = std::move(fault.kernel);
    incident.launch.doubt = "its launches were not recorded";
    return incident;
}

Attribution attribution_in(const Incident& incident, const KernelIdentity& kernel) {
    const bool is_same =
        incident.kernel &&
        short_function_name(demangle(incident.kernel->name)) == short_function_name(demangle(kernel.name)) &&
        incident.kernel->grid == kernel.grid && incident.kernel->block == kernel.block;
    if (is_same && (!incident.launch.doubt.empty() || incident.launch.candidates.size() == 1)) return incident.launch;
    return {.candidates = {}, .doubt = "the report does not have it"};
}

Json stop_record(const Incident& incident) {
    Json record = {{"type", "stop"}, {"reason", incident.kind}};
    if (!incident.signal.empty()) record["signal"] = incident.signal;
    if (!incident.detail.empty()) record["detail"] = incident.detail;
    record["pid"] = number(incident.process.pid);
    record["tid"] = number(incident.thread);
    if (incident.process.rank) record["rank"] = *incident.process.rank;
    if (incident.gpu) {
        record["cuda"] = {{"block", incident.gpu->block}, {"thread", incident.gpu->thread}};
        record["thread_proved"] = !blames_whole_warp(incident.signal);
    }
    record = with_frames(std::move(record), incident.stack);

    if (const auto& kernel = incident.kernel) {
        record["kernel"] = {{"name", kernel->name}};
        if (kernel->grid && kernel->block)
            record["kernel"].update({{"grid", *kernel->grid}, {"block", *kernel->block}});
    }
    if (incident.kind == Incident::Kind::gpu_fault) record["proved"] = incident.launch.doubt.empty();
    if (!incident.launch.doubt.empty()) record["doubt"] = incident.launch.doubt;
    for (const Candidate& candidate : incident.launch.candidates)
        record["candidates"].push_back(
            with_frames({{"launch", candidate.what}, {"count", candidate.launches}}, candidate.stack));
    if (incident.launch.candidates_left_out > 0) record["more_candidates"] = incident.launch.candidates_left_out;
    if (!incident.noticed_at.frames.empty()) record["noticed"] = with_frames(Json::object(), incident.noticed_at);
    if (!incident.evidence.empty()) record["evidence"] = incident.evidence.native();
    return record;
}

Json report_json(const Incident& incident) {
    Json report = stop_record(incident);
    report.erase("type");
    report.erase("evidence");
    report.update({{"command", incident.process.command_line},
                   {"host", incident.host},
                   {"time_ns", incident.time_ns},
                   {"project", incident.project.native()},
                   {"run_start_ns", incident.run_start_ns},
                   {"ranks", incident.rank_count}});
    return report;
}

Json threads_json(const Incident& incident) {
    Json threads = Json::array();
    for (const ThreadSnapshot& thread : incident.process.threads)
        threads.push_back(with_thread_snapshot(Json::object(), thread));
    return threads;
}

Incident incident_from(const Json& report) {
    Incident incident{.kind = enum_from<Incident::Kind>(report.at("reason")),
                      .signal = report.value("signal", ""),
                      .detail = report.value("detail", ""),
                      .thread = OsThreadId{report.at("tid").get<int>()},
                      .stack = stack_from(report),
                      .launch = {{}, report.value("more_candidates", std::size_t{0}), report.value("doubt", "")},
                      .process = {ProcessId{report.at("pid").get<int>()}, report.at("command"), {}},
                      .rank_count = std::clamp(report.value("ranks", 0), 0, most_ranks),
                      .host = report.at("host"),
                      .run_start_ns = report.at("run_start_ns"),
                      .time_ns = report.at("time_ns"),
                      .project = report.at("project").get<std::string>()};
    if (report.contains("rank")) incident.process.rank = std::clamp(report["rank"].get<int>(), 0, most_ranks);
    if (report.contains("cuda")) incident.gpu = GpuPlace{report["cuda"].at("block"), report["cuda"].at("thread")};
    if (const Json kernel = report.value("kernel", Json()); !kernel.is_null()) {
        KernelIdentity& identity = incident.kernel.emplace(KernelIdentity{kernel.at("name")});
        if (kernel.contains("grid")) identity.grid = kernel["grid"].get<call_log::Dimensions>();
        if (kernel.contains("block")) identity.block = kernel["block"].get<call_log::Dimensions>();
    }
    if (report.contains("noticed")) incident.noticed_at = stack_from(report["noticed"]);
    for (const Json& candidate : report.value("candidates", Json::array()))
        incident.launch.candidates.push_back({candidate.at("launch"), candidate.at("count"), stack_from(candidate)});
    return incident;
}

}  // namespace pycudadbg::core
