#include "core/crash/nan_hunt.hpp"

#include "core/numbers/check_setup.hpp"

namespace pycudadbg::core {
namespace {

Incident incident_of(Incident incident, BadNumber bad) {
    incident.kind = Incident::Kind::bad_number;
    incident.thread = bad.thread;
    incident.stack = bad.birth.place.stack;
    incident.bad_number = std::make_shared<BadNumber>(std::move(bad));
    return incident;
}

}  // namespace

void NanHunt::watch(std::shared_ptr<CallLogReader> log) {
    const ProcessId pid = log->pid();
    if (auto earlier = processes_.extract(pid)) let_go(earlier.mapped());  // It has become another program.
    auto watch = std::make_unique<NanWatch>(CheckedProcess{*log, user_code_, jit_, listener_}, *options_.nans,
                                            options_.invocation, NanWatch::Pace::free);
    processes_.emplace(pid, Watched{std::move(log), publisher_.incident_in(pid), std::move(watch)});
}

void NanHunt::take(const RuntimeReport& report) {
    const auto found = processes_.find(report.pid);
    if (found == processes_.end()) return;
    if (report.is<protocol::KernelToCheck>()) return describe_parameters(report, *found->second.log);
    if (report.as<protocol::OperationsLogged>()->is_urgent) read(found->second, false);
    report.answer(protocol::Answer::proceed);
}

void NanHunt::look(bool has_ended) {
    for (auto each = processes_.begin(); each != processes_.end();) {
        const bool is_gone = has_ended || !each->second.log->is_in_use();
        is_gone ? let_go(each->second) : read(each->second, false);
        each = is_gone ? processes_.erase(each) : std::next(each);
    }
    if (has_ended) conclude();
}

void NanHunt::read(Watched& process, bool has_ended) {
    auto found = process.has_found ? std::nullopt : process.watch->read(process.blank.process.rank, has_ended);
    if (!found) return;
    process.has_found = true;
    process.watch->stop_checking();
    const bool was_received = found->was_received();
    Incident incident = incident_of(process.blank, std::move(*found));
    incident.time_ns = nanoseconds_since_1970();
    if (was_received && !first_received_) first_received_ = incident;
    if (was_received) return;
    has_published_ = true;
    publisher_.publish(std::move(incident), {});
}

void NanHunt::let_go(Watched& process) {
    read(process, true);
    if (!process.has_found) process.watch->conclude();
    const HarmlessNans& own = process.watch->harmless();
    harmless_.operations += own.operations;
    harmless_.allowed += own.allowed;
    harmless_.overflows = std::max(harmless_.overflows, own.overflows);
    if (!harmless_.first_to_pass) harmless_.first_to_pass = own.first_to_pass;
}

// The rank where it began may be under another `catch`.
void NanHunt::conclude() {
    if (has_published_) return;
    if (first_received_) return publisher_.publish(std::move(*first_received_), {});
    listener_(describe_harmless(harmless_, *options_.nans, {.folder = options_.invocation.folder}));
}

}  // namespace pycudadbg::core
