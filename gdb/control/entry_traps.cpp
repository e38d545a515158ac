#include "gdb/control/entry_traps.hpp"

#include <algorithm>

#include "core/process/memory.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::gdb {
namespace {

bool write_code(core::ProcessId pid, core::Address address, const std::string& code) {
    return core::write_memory(pid, address, std::as_bytes(std::span(code)));
}

}  // namespace

const std::vector<EntryTraps::Patch>& EntryTraps::patches_for(const core::LibraryPointer& library) {
    const auto [entry, is_new] = patches_.try_emplace(library);
    std::vector<Patch>& patches = entry->second;
    if (!is_new || library->debug_info() == nullptr || !user_code_.owns(*library)) return patches;

    const auto is_users = [this](const core::Path& file) { return user_code_.owns_source_in_library(file); };
    for (const std::uint64_t body : library->debug_info()->function_bodies(is_users)) {
        const core::Address trap{library->load_bias() + body};
        if (patches.empty() || trap - patches.back().traps.back() > processor::page_size) patches.emplace_back();
        patches.back().traps.push_back(trap);
    }
    const core::ProcessMemory memory(pid_);
    for (Patch& patch : patches) {
        const core::Address start = patch.traps.front();
        patch.original = core::load_bytes(memory, start, patch.traps.back() - start + 1).value_or("");
    }
    std::erase_if(patches, [](const Patch& patch) { return patch.original.empty(); });
    return patches;
}

void EntryTraps::lay(core::Address pc) {
    if (!thread_) return;
    departure_ = pc;
    std::erase_if(patches_,
                  [this](const auto& entry) { return libraries_.at(entry.first->range().begin) != entry.first; });
    for (const auto& library : libraries_.loaded()) patches_for(library);

    // If the debugger found a trap under a breakpoint of its own, it would later skip an instruction there.
    std::vector<core::Address> special = debugger_.breakpoint_addresses();
    special.push_back(pc);
    for (const core::Address address : special) {
        if (is_trap(address)) hand_to_debugger(address);
    }
    for (const auto& [library, patches] : patches_) {
        for (const Patch& patch : patches) {
            std::string code = patch.original;
            for (const core::Address trap : patch.traps) {
                if (!spared_.contains(trap)) code[trap - patch.traps.front()] = processor::breakpoint_instruction;
            }
            write_code(pid_, patch.traps.front(), code);
        }
    }
    are_laid_ = true;
}

void EntryTraps::lift() {
    if (std::exchange(are_laid_, false)) lift_from(pid_);
}

void EntryTraps::lift_from(core::ProcessId child) const {
    for (const auto& [library, patches] : patches_) {
        if (libraries_.at(library->range().begin) != library) continue;
        for (const Patch& patch : patches) write_code(child, patch.traps.front(), patch.original);
    }
}

void EntryTraps::disarm() {
    lift();
    thread_.reset();
    spared_.clear();
    for (const int number : std::exchange(breakpoints_, {})) debugger_.delete_breakpoint(number);
}

bool EntryTraps::is_trap(core::Address address) const {
    const auto found = patches_.find(libraries_.at(address));
    return found != patches_.end() && std::ranges::any_of(found->second, [&](const Patch& patch) {
               return std::ranges::binary_search(patch.traps, address);
           });
}

std::optional<core::Address> EntryTraps::hit_before(core::Address pc) const {
    const core::Address trap{pc.value - sizeof processor::breakpoint_instruction};
    return is_trap(trap) ? std::optional(trap) : std::nullopt;
}

void EntryTraps::hand_to_debugger(core::Address trap) {
    if (thread_ && spared_.insert(trap).second) breakpoints_.push_back(debugger_.insert_breakpoint(trap, thread_));
}

bool EntryTraps::owns(int debugger_number) const { return std::ranges::count(breakpoints_, debugger_number) > 0; }

}  // namespace pycudadbg::gdb
