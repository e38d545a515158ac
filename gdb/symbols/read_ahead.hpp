#pragma once

#include "core/launch/runtime_link.hpp"
#include "gdb/symbols/symbols.hpp"

namespace pycudadbg::gdb {

// Chooses a library of the user's whose debug info a debugger is to read before the program loads it. That takes a
// second for one file that includes PyTorch. See runtime/preload/reserved_place.hpp.
class ReadAhead {
public:
    ReadAhead(const Breakpoints& breakpoints, const core::UserCode& user_code, core::DebugFileLocator& debug_files)
        : breakpoints_(breakpoints), user_code_(user_code), debug_files_(debug_files) {}

    // Answers a PlaceOffered, if there is such a library.
    void choose(const core::RuntimeReport& offer, const core::Libraries& loaded);

    // For the debugger, before it attaches. None if it cannot have that library.
    std::vector<std::string> commands_for(core::Address place, const core::DebuggerProgram& debugger,
                                          core::PrivateFolder& folder);

    // Null unless the program has loaded that very file at that place.
    [[nodiscard]] core::LibraryPointer find_in(const core::Libraries& loaded) const;
    [[nodiscard]] const SymbolFile& file() const { return *file_; }
    [[nodiscard]] bool is_for_breakpoint() const { return library_ && !locations_in(*library_).empty(); }

private:
    [[nodiscard]] std::vector<Location> locations_in(const core::Library& library) const;

    const Breakpoints& breakpoints_;
    const core::UserCode& user_code_;
    core::DebugFileLocator& debug_files_;
    std::shared_ptr<const core::ElfFile> expected_;
    core::LibraryPointer library_;  // At its place.
    std::optional<SymbolFile> file_;
};

}  // namespace pycudadbg::gdb
