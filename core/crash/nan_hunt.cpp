#include "core/crash/nan_hunt.hpp"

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
    Watched process{publisher_.incident_in(log->pid()),
                    std::make_unique<NanWatch>(CheckedProcess{*log, user_code_, jit_, listener_}, *options_.nans,
                                               options_.invocation, NanWatch::Pace::free)};
    processes_.add(std::move(log), std::move(process));
}

void NanHunt::look(bool has_ended) {
    processes_.read_all(has_ended);
    if (has_ended) conclude();
}

void NanHunt::read(Watched& process, bool has_ended) {
    auto found = process.has_found ? std::nullopt : process.watch->read(process.blank.process.rank, has_ended);
    if (found) publish(process, std::move(*found));
    if (!has_ended) return;
    if (!process.has_found) process.watch->conclude();
    add_harmless(process.watch->harmless());
}

void NanHunt::publish(Watched& process, BadNumber found) {
    process.has_found = true;
    process.watch->stop_checking();
    const bool was_received = found.was_received();
    Incident incident = incident_of(process.blank, std::move(found));
    incident.time_ns = nanoseconds_since_1970();
    if (was_received && !first_received_) first_received_ = incident;
    if (was_received) return;
    has_published_ = true;
    publisher_.publish(std::move(incident), {});
}

void NanHunt::add_harmless(const HarmlessNans& own) {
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
