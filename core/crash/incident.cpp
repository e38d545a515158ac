#include "core/crash/incident.hpp"

#include "core/cuda/blame_json.hpp"
#include "core/numbers/bad_number.hpp"
#include "core/process/ranks.hpp"
#include "core/stack/stack_json.hpp"

namespace pycudadbg::core {

NLOHMANN_JSON_SERIALIZE_ENUM(Incident::Kind, {{Incident::Kind::signal, "signal"},
                                              {Incident::Kind::gpu_fault, "cuda-fault"},
                                              {Incident::Kind::hang, "hang"},
                                              {Incident::Kind::bad_number, "bad-number"},
                                              {Incident::Kind::exception, "exception"},
                                              {Incident::Kind::exit, "exit"},
                                              {Incident::Kind::terminated, "terminated"}})

Incident with_fault(Incident incident, KernelFault fault) {
    Blame blame = blame_without_record(fault);
    return with_fault(std::move(incident), std::move(fault), std::move(blame));
}

Incident with_fault(Incident incident, KernelFault fault, Blame blame) {
    incident.kind = Incident::Kind::gpu_fault;
    incident.signal = std::move(fault.signal);
    incident.detail = std::move(fault.detail);
    incident.gpu = fault.place;
    incident.stack = std::move(fault.stack);
    incident.kernel = std::move(fault.kernel);
    incident.blame = std::move(blame);
    return incident;
}

std::vector<Stack*> stacks_of_kernels_in(Incident& incident) {
    std::vector<Stack*> stacks;
    if (incident.kind == Incident::Kind::gpu_fault) stacks.push_back(&incident.stack);
    for (Candidate& launch : incident.blame.launch.candidates) stacks.push_back(&launch.stack);
    return stacks;
}

Json stop_record(const Incident& incident) {
    Json record = {{"type", "stop"}, {"reason", incident.kind}};
    if (!incident.signal.empty()) record["signal"] = incident.signal;
    if (!incident.detail.empty()) record["detail"] = incident.detail;
    record["pid"] = number(incident.process.pid);
    record["tid"] = number(incident.thread);
    if (incident.process.rank) record["rank"] = *incident.process.rank;
    if (incident.gpu) record["cuda"] = {{"block", incident.gpu->block}, {"thread", incident.gpu->thread}};
    record = with_frames(std::move(record), incident.stack);

    if (incident.bad_number) record = with_bad_number(std::move(record), *incident.bad_number);
    if (incident.kernel) record["kernel"] = kernel_json(*incident.kernel);
    if (incident.running_kernels) record["kernels"] = running_kernels_json(*incident.running_kernels);
    record = incident.kind == Incident::Kind::gpu_fault ? with_blame(std::move(record), incident.blame)
                                                        : with_attribution(std::move(record), incident.blame.launch);
    if (!incident.noticed_at.frames.empty()) record["noticed"] = with_frames(Json::object(), incident.noticed_at);
    if (!incident.capture_command.empty()) record["capture_command"] = incident.capture_command;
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
                      .blame = blame_from(report),
                      .process = {ProcessId{report.at("pid").get<int>()}, report.at("command"), {}},
                      .rank_count = std::clamp(report.value("ranks", 0), 0, most_ranks),
                      .host = report.at("host"),
                      .run_start_ns = report.at("run_start_ns"),
                      .time_ns = report.at("time_ns"),
                      .project = report.at("project").get<std::string>(),
                      .capture_command = report.value("capture_command", "")};
    if (report.contains("rank")) incident.process.rank = std::clamp(report["rank"].get<int>(), 0, most_ranks);
    if (report.contains("cuda")) incident.gpu = GpuPlace{report["cuda"].at("block"), report["cuda"].at("thread")};
    if (report.contains("kernel")) incident.kernel = kernel_from(report["kernel"]);
    if (report.contains("kernels")) incident.running_kernels = running_kernels_from(report["kernels"]);
    if (incident.kind == Incident::Kind::bad_number)
        incident.bad_number = std::make_shared<BadNumber>(bad_number_from(report));
    if (report.contains("noticed")) incident.noticed_at = stack_from(report["noticed"]);
    return incident;
}

}  // namespace pycudadbg::core
