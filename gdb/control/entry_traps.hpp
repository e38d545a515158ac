#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/stack/user_code.hpp"
#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

// Lets a step find the user's function through any amount of glue, with a trap at the start of every one. They are
// written straight into the program, as the debugger would take seconds over so many breakpoints.
class EntryTraps {
public:
    EntryTraps(MiClient& debugger, const core::Libraries& libraries, const core::UserCode& user_code,
               core::ProcessId pid)
        : debugger_(debugger), libraries_(libraries), user_code_(user_code), pid_(pid) {}

    // For the length of one step of this thread.
    void arm(ThreadNumber thread) { thread_ = thread; }
    void disarm();
    [[nodiscard]] bool is_armed() const { return thread_.has_value(); }

    // They are in memory only while the program runs: the debugger would take them for the program's own code.
    // The thread that is stepped goes on from `pc`.
    void lay(core::Address pc);
    void lift();

    // From the copy of the program's memory that a fork has.
    void lift_from(core::ProcessId child) const;

    // The trap that a thread at `pc` has just run into, if any.
    [[nodiscard]] std::optional<core::Address> hit_before(core::Address pc) const;

    // Whether the thread that is stepped has come to a trap since they were laid.
    [[nodiscard]] bool has_reached(core::Address pc) const { return is_armed() && pc != departure_ && is_trap(pc); }

    // For the rest of the step there is no trap here, or only one that the debugger lets other threads pass.
    void spare(core::Address trap) { spared_.insert(trap); }
    void hand_to_debugger(core::Address trap);
    [[nodiscard]] bool owns(int debugger_number) const;

private:
    // Traps that are close enough to be written in one go, and the code that they lie in.
    struct Patch {
        std::vector<core::Address> traps;
        std::string original;
    };

    const std::vector<Patch>& patches_for(const core::LibraryPointer& library);
    [[nodiscard]] bool is_trap(core::Address address) const;

    MiClient& debugger_;
    const core::Libraries& libraries_;
    const core::UserCode& user_code_;
    core::ProcessId pid_;

    std::map<core::LibraryPointer, std::vector<Patch>> patches_;
    std::optional<ThreadNumber> thread_;
    core::Address departure_;
    std::set<core::Address> spared_;
    std::vector<int> breakpoints_;
    bool are_laid_ = false;
};

}  // namespace pycudadbg::gdb
