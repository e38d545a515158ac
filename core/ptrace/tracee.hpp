#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "core/ptrace/tracee_thread.hpp"
#include "core/util/files.hpp"
#include "runtime/shared/tracer_protocol.hpp"

namespace pycudadbg::core {

// The program as the tracer has it: its threads, any forks that the debugger has not let go yet, and a ledger of the
// breakpoints that were written to it.
class Tracee {
public:
    using Reply = tracer_protocol::Reply;

    // See Tracer::begin_handover.
    explicit Tracee(Descriptor handover) : handover_(std::move(handover)) {}

    // The debugger's calls. `payload` holds what ptrace reads, or is cut down to what it writes.
    Reply trace(const tracer_protocol::Request& request, std::span<std::byte>& payload);
    Reply wait(pid_t pid, int options);
    void note_breakpoint(Address at, char original);

    // The rest are for when the debugger has gone. Until then, a thread that comes to a breakpoint simply waits there.
    void collect_events();

    // Stops every thread and undoes what the debugger did, so that another can attach or they can be let go.
    void hold();
    void detach();

private:
    Reply attach(OsThreadId id);
    Reply wait_once(pid_t pid, int options);
    // Empty unless a handover is under way.
    [[nodiscard]] std::vector<Address> gates() const;
    void note_poke(OsThreadId id, Address at, std::uint64_t word);
    void undo_breakpoints(ProcessId pid) const;
    void take_spare_signals(OsThreadId id);
    [[nodiscard]] bool is_any_running(const std::function<bool(const TraceeThread&)>& counts) const;

    Descriptor handover_;
    ProcessId pid_ = no_process;
    std::map<OsThreadId, TraceeThread> threads_;
    std::set<OsThreadId> held_;
    std::map<Address, char> ledger_;  // What each breakpoint has replaced.
};

}  // namespace pycudadbg::core
