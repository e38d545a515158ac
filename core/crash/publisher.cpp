#include "core/crash/publisher.hpp"

#include <sys/utsname.h>

#include "core/crash/evidence_folder.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::core {

std::int64_t nanoseconds_since_1970() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

Incident Publisher::incident_in(ProcessId pid) const {
    utsname machine{};
    uname(&machine);
    const auto rank = ranks_.rank_of(pid);
    return {.thread = OsThreadId{number(pid)},
            .process = {pid, command_line_of(pid), {}, rank ? std::optional(rank->number) : std::nullopt},
            .rank_count = rank ? rank->count : 0,
            .host = machine.nodename,
            .run_start_ns = start_ns_,
            .time_ns = nanoseconds_since_1970(),
            .project = user_code_.project()};
}

Capture Publisher::capture_process(ProcessId pid, const std::optional<Crash>& crash, Depth depth) const {
    StackSurvey survey(pid, user_code_, options_.symbol_files, listener_);
    return capture(survey, user_code_, crash, depth, listener_);
}

void Publisher::publish(Incident incident, Capture captured, const std::map<std::string, Path>& files) {
    const bool is_bad_number = incident.kind == Incident::Kind::bad_number;
    has_published_ = has_published_ || !is_bad_number;
    if (incident.kind != Incident::Kind::hang && !is_bad_number) ended_.insert(incident.process.pid);
    incident.process.threads = std::move(captured.process.threads);
    if (incident.kind != Incident::Kind::gpu_fault && !incident.process.threads.empty())
        incident.stack = incident.process.threads.front().stack;
    for (Stack* stack : stacks_of_kernels_in(incident)) {
        jit_.annotate(*stack);
        user_code_.mark(*stack);
        for (const Frame& frame : stack->frames) {
            if (jit_.is_generated(frame)) captured.generated_sources.insert(frame.file);
        }
    }
    user_code_.mark(incident.noticed_at);
    save_evidence(options_.folder, incident, captured, files, listener_);
    listener_(IncidentShown{incident, true});
}

}  // namespace pycudadbg::core
