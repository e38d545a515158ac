#pragma once

#include "gdb/control/entry_traps.hpp"
#include "gdb/control/plan.hpp"
#include "gdb/python/safe_points.hpp"

namespace pycudadbg::gdb {

// Offers each stop to the plans, from the top, and does what the first that explains it says. It is the only thing that
// resumes the program.
class PlanStack {
public:
    struct Parts {
        MiClient& debugger;
        Threads& threads;
        Stacks& stacks;
        Symbols& symbols;
        const core::Libraries& libraries;
        const PatchLedger& patches;
        EntryTraps& traps;
        SafePoints& safe_points;
        std::function<void(StopCause)> show;
        std::function<void(std::string_view)> warn;
    };

    explicit PlanStack(Parts parts) : parts_(std::move(parts)) {}

    void push(Plan& plan) { plans_.push_back(&plan); }
    // Handles one stop or warning. False if the debugger has none.
    bool advance();
    void run(Errand& errand);
    void resume(const Motion& motion);
    // After a Stay: whatever was under way goes on.
    void go_on() { follow(GoOn{}); }

    [[nodiscard]] core::Address last_stop_address() const { return last_stop_address_; }

private:
    void on_stop(Stop stop);
    void identify_trap(Stop& stop);
    void follow(Verdict verdict);
    Verdict ask_how_to_go_on();

    Parts parts_;
    std::vector<Plan*> plans_;
    core::Address last_stop_address_;
};

}  // namespace pycudadbg::gdb
