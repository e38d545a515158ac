#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/stack/user_code.hpp"

namespace pycudadbg::gdb {

// Where a step's traps go in one process, and the code that they replace. It outlives the process's debuggers.
class PatchLedger {
public:
    PatchLedger(const core::Libraries& libraries, const core::UserCode& user_code, core::ProcessId pid)
        : libraries_(libraries), user_code_(user_code), pid_(pid) {}

    // Takes in the libraries that have come and gone. No breakpoint may be in the program meanwhile.
    void sync();

    [[nodiscard]] bool is_trap(core::Address address) const;
    void write_traps_except(const std::set<core::Address>& spared) const;

    // In the process, or in the copy of its memory that a fork has.
    void restore(core::ProcessId pid) const;
    void restore() const { restore(pid_); }

private:
    // Traps that are close enough to be written in one go, and the code that they lie in.
    struct Patch {
        std::vector<core::Address> traps;
        std::string original;
    };

    [[nodiscard]] std::vector<Patch> patches_for(const core::Library& library) const;

    const core::Libraries& libraries_;
    const core::UserCode& user_code_;
    core::ProcessId pid_;
    std::map<core::LibraryPointer, std::vector<Patch>> patches_;
};

}  // namespace pycudadbg::gdb
