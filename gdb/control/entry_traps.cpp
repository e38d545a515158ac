#include "gdb/control/entry_traps.hpp"

#include <algorithm>

namespace pycudadbg::gdb {

void EntryTraps::lay(core::Address pc) {
    if (!thread_) return;
    departure_ = pc;
    ledger_.find_entry_traps();
    if (is_joined_) {
        for (const core::Address trap : ledger_.entry_traps()) {
            if (!spared_.contains(trap) && !breakpoints_.contains(trap)) set_breakpoint(trap, std::nullopt);
        }
        return;
    }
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
    for (const auto& [trap, number] : std::exchange(breakpoints_, {})) debugger_.delete_breakpoint(number);
}

void EntryTraps::hand_to_debugger(core::Address trap) {
    if (thread_ && !spared_.contains(trap)) {
        spare(trap);
        set_breakpoint(trap, thread_);
    }
}

void EntryTraps::spare(core::Address trap) {
    if (spared_.insert(trap).second && breakpoints_.contains(trap))
        debugger_.delete_breakpoint(breakpoints_.extract(trap).mapped());
}

void EntryTraps::set_breakpoint(core::Address trap, std::optional<ThreadNumber> thread) {
    breakpoints_[trap] = debugger_.insert_breakpoint(trap, thread);
}

bool EntryTraps::owns(int debugger_number) const {
    return std::ranges::any_of(breakpoints_, [&](const auto& entry) { return entry.second == debugger_number; });
}

}  // namespace pycudadbg::gdb
