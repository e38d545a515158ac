#include "gdb/control/patch_ledger.hpp"

#include <algorithm>

#include "core/process/memory.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::gdb {

std::vector<PatchLedger::Patch> PatchLedger::patches_for(const core::Library& library) const {
    std::vector<Patch> patches;
    if (library.debug_info() == nullptr || !user_code_.owns(library)) return patches;
    const auto is_users = [this](const core::Path& file) { return user_code_.owns_source_in_library(file); };
    for (const std::uint64_t body : library.debug_info()->function_bodies(is_users)) {
        const core::Address trap{library.load_bias() + body};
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

void PatchLedger::sync() {
    std::erase_if(patches_,
                  [this](const auto& entry) { return libraries_.at(entry.first->range().begin) != entry.first; });
    for (const auto& library : libraries_.loaded()) {
        if (!patches_.contains(library)) patches_[library] = patches_for(*library);
    }
}

bool PatchLedger::is_trap(core::Address address) const {
    const auto found = patches_.find(libraries_.at(address));
    return found != patches_.end() && std::ranges::any_of(found->second, [&](const Patch& patch) {
               return std::ranges::binary_search(patch.traps, address);
           });
}

void PatchLedger::write_traps_except(const std::set<core::Address>& spared) const {
    for (const auto& [library, patches] : patches_) {
        for (const Patch& patch : patches) {
            std::string code = patch.original;
            for (const core::Address trap : patch.traps) {
                if (!spared.contains(trap)) code[trap - patch.traps.front()] = processor::breakpoint_instruction;
            }
            core::write_memory(pid_, patch.traps.front(), std::as_bytes(std::span(code)));
        }
    }
}

void PatchLedger::restore(core::ProcessId pid) const {
    for (const auto& [library, patches] : patches_) {
        if (libraries_.at(library->range().begin) != library) continue;
        for (const Patch& patch : patches)
            core::write_memory(pid, patch.traps.front(), std::as_bytes(std::span(patch.original)));
    }
}

}  // namespace pycudadbg::gdb
