#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gdb/control/patch_ledger.hpp"
#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

// Lets a step find the user's function through any amount of glue, with a trap at the start of every one. They are
// written straight into the program, as the debugger would take seconds over so many breakpoints.
class EntryTraps {
public:
    EntryTraps(MiClient& debugger, PatchLedger& ledger) : debugger_(debugger), ledger_(ledger) {}

    // For the length of one step of this thread. A program that is not ours gets the debugger's breakpoints all the
    // same: it would die of our traps if we were killed, and so would its forks.
    void arm(ThreadNumber thread, bool is_joined) {
        thread_ = thread;
        is_joined_ = is_joined;
    }
    void disarm();
    [[nodiscard]] bool is_armed() const { return thread_.has_value(); }

    // They are in memory only while the program runs: the debugger would take them for the program's own code.
    // The thread that is stepped goes on from `pc`.
    void lay(core::Address pc);
    void lift();

    // Whether the thread that is stepped has come to a trap since they were laid.
    [[nodiscard]] bool has_reached(core::Address pc) const {
        return is_armed() && pc != departure_ && ledger_.is_entry_trap(pc);
    }

    // For the rest of the step there is no trap here, or only one that the debugger lets other threads pass.
    void spare(core::Address trap);
    void hand_to_debugger(core::Address trap);
    [[nodiscard]] bool owns(int debugger_number) const;

private:
    void set_breakpoint(core::Address trap, std::optional<ThreadNumber> thread);

    MiClient& debugger_;
    PatchLedger& ledger_;
    std::optional<ThreadNumber> thread_;
    core::Address departure_;
    std::set<core::Address> spared_;
    std::map<core::Address, int> breakpoints_;
    bool is_joined_ = false;
    bool are_laid_ = false;
};

}  // namespace pycudadbg::gdb
