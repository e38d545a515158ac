#include "gdb/control/interrupter.hpp"

#include <unistd.h>

#include <csignal>

#include "core/process/proc.hpp"

namespace pycudadbg::gdb {

void Interrupter::interrupt() {
    if (debugger_.is_serving_user() && (pid_ == core::no_process || core::is_held_by_debugger(pid_))) {
        debugger_.cancel_command();
        return;
    }
    pending_ = Pending::wanted;
    debugger_.expect_stop(true);
    kill(core::number(pid_), SIGSTOP);
}

void Interrupter::freeze() {
    if (pending_ == Pending::none) pending_ = Pending::unwanted;
    kill(core::number(pid_), SIGSTOP);
}

bool Interrupter::take_signal() {
    if (core::has_queued(pid_, SIGSTOP)) return false;
    const Pending taken = std::exchange(pending_, Pending::none);
    return taken == Pending::none ? !is_signal_ours() : taken == Pending::wanted;
}

void Interrupter::settle() {
    debugger_.expect_stop(false);
    if (pending_ == Pending::wanted) pending_ = Pending::unwanted;
}

// If the debugger takes ours for the one that it sent to hold a thread, it later reports its own.
bool Interrupter::is_signal_ours() {
    const auto sender = debugger_.evaluate_as<int>("$_siginfo._sifields._kill.si_pid");
    return sender == getpid() || sender == core::number(debugger_.pid());
}

}  // namespace pycudadbg::gdb
