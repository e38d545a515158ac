#pragma once

#include <map>
#include <set>
#include <vector>

#include "core/stack/user_code.hpp"

namespace pycudadbg::gdb {

// The traps that we write into one process behind its debugger's back, and the code that they replace. It outlives the
// process's debuggers. A byte that already is a trap, as under a breakpoint of the debugger's, is left alone.
class PatchLedger {
public:
    PatchLedger(const core::Libraries& libraries, const core::UserCode& user_code, core::ProcessId pid)
        : libraries_(libraries), user_code_(user_code), pid_(pid) {}

    // Entry traps are at the start of each of the user's functions. This takes in the libraries that have come and
    // gone.
    void find_entry_traps();
    [[nodiscard]] bool is_entry_trap(core::Address address) const;
    [[nodiscard]] std::vector<core::Address> entry_traps() const;
    void write_entry_traps_except(const std::set<core::Address>& spared);
    void remove_entry_traps();

    // Parked traps stand for breakpoints in a library that the debugger does not hold.
    void park(const std::set<core::Address>& addresses);
    void unpark(const core::Library& library);
    [[nodiscard]] bool is_parked_trap(core::Address address) const;

    [[nodiscard]] bool has_parked_traps() const;

    // Gates stand for all the breakpoints on the host while one debugger hands over to the next. This takes out every
    // other trap, and gives the gates, which include those that were parked.
    std::set<core::Address> raise_gates(std::set<core::Address> breakpoints);

    void remove_all();
    // It has a copy of those that were in when it was made, whichever they were.
    void remove_from_fork(core::ProcessId fork) const;

private:
    struct Trap {
        core::Address address;
        std::optional<char> original{};  // Known once it has been in.
        bool is_in = false;
    };
    using Traps = std::vector<Trap>;  // In order.
    using TrapsByLibrary = std::map<core::LibraryPointer, Traps>;

    [[nodiscard]] const Trap* find(const TrapsByLibrary& all, core::Address address) const;
    [[nodiscard]] bool is_loaded(const core::LibraryPointer& library) const;
    void write(Traps& traps, const std::function<bool(core::Address)>& is_wanted) const;
    void remove(const core::LibraryPointer& library, Traps& traps) const;

    const core::Libraries& libraries_;
    const core::UserCode& user_code_;
    core::ProcessId pid_;
    TrapsByLibrary entry_traps_;
    TrapsByLibrary parked_traps_;
};

}  // namespace pycudadbg::gdb
