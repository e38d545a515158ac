#pragma once

#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

// Stops the program with SIGSTOP, which unlike gdb's SIGINT it cannot block. Signals cannot be counted: two may
// arrive as one or as two, and a SIGCONT discards them. So each request sends its own, and the spare ones are passed.
class Interrupter {
public:
    Interrupter(MiClient& debugger, core::ProcessId pid) : debugger_(debugger), pid_(pid) {}

    // For the user: stops the program, or whatever command of theirs is under way.
    void interrupt();

    // Holds the program until the attachment next advances, and then lets it go on.
    void freeze();

    // At a SIGSTOP: whether the user should see it. Of two in a row, the later one counts.
    bool take_signal();

    // For a SIGSTOP that will be taken again, and that the user must then see.
    void put_back_signal() { pending_ = Pending::wanted; }

    // A SIGSTOP that is still on its way would stop the process for good once the debugger had left.
    [[nodiscard]] bool has_signal_under_way() const { return pending_ != Pending::none; }

    [[nodiscard]] bool is_stop_wanted() const { return pending_ == Pending::wanted; }

    // The user has a stop, so a SIGSTOP still on its way is no longer wanted.
    void settle();

private:
    enum class Pending { none, wanted, unwanted };

    bool is_signal_ours();

    MiClient& debugger_;
    core::ProcessId pid_;
    Pending pending_ = Pending::none;
};

}  // namespace pycudadbg::gdb
