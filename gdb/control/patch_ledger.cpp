#include "gdb/control/patch_ledger.hpp"

#include <algorithm>
#include <span>

#include "core/binary/symbol_table.hpp"
#include "core/process/memory.hpp"
#include "core/stack/handoffs.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::gdb {
namespace {

// Lets `change` have the byte of each trap. Those that are close together are read and written in one go.
void rewrite(core::ProcessId pid, auto& traps, const auto& change) {
    const core::ProcessMemory memory(pid);
    const auto are_apart = [](const auto& one, const auto& next) {
        return next.address - one.address > processor::page_size;
    };
    for (auto first = traps.begin(); first != traps.end();) {
        const auto last = std::min(std::adjacent_find(first, traps.end(), are_apart), traps.end() - 1);
        const core::Address start = first->address;
        const std::span close(std::exchange(first, last + 1), last + 1);
        const auto before = core::load_bytes(memory, start, last->address - start + 1);
        if (!before) continue;
        std::string code = *before;
        for (auto& trap : close) change(trap, code[trap.address - start]);
        if (code != before) core::write_memory(pid, start, std::as_bytes(std::span(code)));
    }
}

}  // namespace

void PatchLedger::find_entry_traps() {
    std::erase_if(entry_traps_, [this](const auto& entry) { return !is_loaded(entry.first); });
    const auto is_users = [this](const core::Path& file) { return user_code_.owns_source_in_library(file); };
    for (const auto& library : libraries_.loaded()) {
        const auto [entry, is_new] = entry_traps_.try_emplace(library);
        if (!is_new || library->debug_info() == nullptr || !user_code_.owns(*library)) continue;
        for (const std::uint64_t body : library->debug_info()->function_bodies(is_users))
            entry->second.push_back({{library->load_bias() + body}});
    }
}

bool PatchLedger::is_entry_trap(core::Address address) const { return find(entry_traps_, address) != nullptr; }

std::vector<core::Address> PatchLedger::entry_traps() const {
    std::vector<core::Address> addresses;
    for (const auto& [library, traps] : entry_traps_) {
        std::ranges::transform(traps, std::back_inserter(addresses), &Trap::address);
        if (traps.empty() || !library->has_fat_binary()) continue;
        // cuda-gdb keeps a breakpoint in a kernel's launcher switched off, but not one in the stub that this calls.
        for (const core::FunctionSymbol& stub : core::functions_where(library->symbol_file(), core::is_launch_stub))
            addresses.push_back({library->load_bias() + stub.address});
    }
    return addresses;
}

void PatchLedger::write_entry_traps_except(const std::set<core::Address>& spared) {
    for (auto& [library, traps] : entry_traps_)
        write(traps, [&](core::Address address) { return !spared.contains(address); });
}

void PatchLedger::remove_entry_traps() {
    for (auto& [library, traps] : entry_traps_) remove(library, traps);
}

void PatchLedger::park(const std::set<core::Address>& addresses) {
    std::set<core::LibraryPointer> libraries;
    for (const core::Address address : addresses) {
        Traps& traps = parked_traps_[*libraries.insert(libraries_.at(address)).first];
        const auto place = std::ranges::lower_bound(traps, address, {}, &Trap::address);
        if (place == traps.end() || place->address != address) traps.insert(place, {address});
    }
    for (const auto& library : libraries)
        write(parked_traps_[library], [&](core::Address address) { return addresses.contains(address); });
}

void PatchLedger::unpark(const core::Library& library) {
    const auto found = parked_traps_.find(libraries_.at(library.range().begin));
    if (found != parked_traps_.end()) remove(found->first, found->second);
}

bool PatchLedger::is_parked_trap(core::Address address) const {
    const Trap* trap = find(parked_traps_, address);
    return trap != nullptr && trap->is_in;
}

bool PatchLedger::has_parked_traps() const {
    return std::ranges::any_of(parked_traps_,
                               [](const auto& entry) { return std::ranges::any_of(entry.second, &Trap::is_in); });
}

std::set<core::Address> PatchLedger::raise_gates(std::set<core::Address> breakpoints) {
    for (const auto& [library, traps] : parked_traps_) {
        for (const Trap& trap : traps) {
            if (trap.is_in) breakpoints.insert(trap.address);
        }
    }
    std::erase_if(breakpoints, [this](core::Address address) { return !libraries_.at(address); });
    remove_entry_traps();
    park(breakpoints);
    return breakpoints;
}

void PatchLedger::remove_all() {
    remove_entry_traps();
    for (auto& [library, traps] : parked_traps_) remove(library, traps);
}

void PatchLedger::remove_from_fork(core::ProcessId fork) const {
    for (const TrapsByLibrary* all : {&entry_traps_, &parked_traps_}) {
        for (const auto& [library, traps] : *all) {
            if (is_loaded(library))
                rewrite(fork, traps, [](const Trap& trap, char& byte) { byte = trap.original.value_or(byte); });
        }
    }
}

const PatchLedger::Trap* PatchLedger::find(const TrapsByLibrary& all, core::Address address) const {
    const auto traps = all.find(libraries_.at(address));
    if (traps == all.end()) return nullptr;
    const auto trap = std::ranges::lower_bound(traps->second, address, {}, &Trap::address);
    return trap != traps->second.end() && trap->address == address ? &*trap : nullptr;
}

bool PatchLedger::is_loaded(const core::LibraryPointer& library) const {
    return libraries_.at(library->range().begin) == library;
}

void PatchLedger::write(Traps& traps, const std::function<bool(core::Address)>& is_wanted) const {
    rewrite(pid_, traps, [&](Trap& trap, char& byte) {
        if (byte == processor::breakpoint_instruction || !is_wanted(trap.address)) return;
        trap.original = std::exchange(byte, processor::breakpoint_instruction);
        trap.is_in = true;
    });
}

void PatchLedger::remove(const core::LibraryPointer& library, Traps& traps) const {
    if (!is_loaded(library) || std::ranges::none_of(traps, &Trap::is_in)) return;
    rewrite(pid_, traps, [](Trap& trap, char& byte) {
        if (std::exchange(trap.is_in, false)) byte = trap.original.value_or(byte);
    });
}

}  // namespace pycudadbg::gdb
