#pragma once

#include "gdb/breakpoints/sites.hpp"
#include "gdb/control/plan.hpp"
#include "gdb/control/stepper.hpp"
#include "gdb/kernels/kernel_watch.hpp"

namespace pycudadbg::gdb {

// Offers each breakpoint to all that may have code for it: the debugger, for the host and the GPU, and Python's agent.
//
// Every library that gdb holds makes each stop slower, and the next library too. So where many of the user's have
// breakpoints, the older ones are *parked*: gdb gives them up, and traps of ours stand at the addresses that it found.
// As a plan, this gives gdb the library again when a thread comes to one, and the thread then hits the real breakpoint.
class Resolvers final : public Plan {
public:
    struct Parts {
        MiClient& debugger;
        const core::Libraries& libraries;
        Symbols& symbols;
        BreakpointSites& sites;
        Agent& agent;
        PatchLedger& patches;
        const Stepper& stepper;
        KernelWatch& kernels;
    };

    explicit Resolvers(const Parts& parts) : parts_(parts) {}

    // Call it at a stop, after a change to the breakpoints or to the libraries.
    void sync();
    std::optional<Verdict> explain(const Stop& stop) override;

private:
    void park_spare_libraries();

    Parts parts_;
};

}  // namespace pycudadbg::gdb
