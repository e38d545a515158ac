#include "gdb/interrupter.hpp"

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

bool Interrupter::take_signal() { return std::exchange(pending_, Pending::none) != Pending::unwanted; }

void Interrupter::settle() {
    debugger_.expect_stop(false);
    if (pending_ == Pending::wanted) pending_ = Pending::unwanted;
}

}  // namespace pycudadbg::gdb
