#include "gdb/control/entry_traps.hpp"

#include <algorithm>

namespace pycudadbg::gdb {

void EntryTraps::lay(core::Address pc) {
    if (!thread_) return;
    departure_ = pc;
    ledger_.find_entry_traps();
    // If the debugger found a trap under a breakpoint of its own, it would later skip an instruction there.
    std::vector<core::Address> special = debugger_.breakpoint_addresses();
    special.push_back(pc);
    for (const core::Address address : special) {
        if (ledger_.is_entry_trap(address)) hand_to_debugger(address);
    }
    ledger_.write_entry_traps_except(spared_);
    are_laid_ = true;
}

void EntryTraps::lift() {
    if (std::exchange(are_laid_, false)) ledger_.remove_entry_traps();
}

void EntryTraps::disarm() {
    lift();
    thread_.reset();
    spared_.clear();
    for (const int number : std::exchange(breakpoints_, {})) debugger_.delete_breakpoint(number);
}

void EntryTraps::hand_to_debugger(core::Address trap) {
    if (thread_ && spared_.insert(trap).second) breakpoints_.push_back(debugger_.insert_breakpoint(trap, thread_));
}

bool EntryTraps::owns(int debugger_number) const { return std::ranges::count(breakpoints_, debugger_number) > 0; }

}  // namespace pycudadbg::gdb
