#pragma once

#include "gdb/control/interrupter.hpp"
#include "gdb/control/resolvers.hpp"
#include "gdb/python/safe_points.hpp"
#include "gdb/values/values.hpp"

namespace pycudadbg::gdb {

// What the plans of one attachment work with.
struct PlanParts {
    core::EventLoop& loop;
    core::PrivateFolder& folder;
    const Listener& listener;
    const Breakpoints& breakpoints;
    core::UserCode& user_code;
    core::ProcessId pid;
    MiClient& debugger;
    Threads& threads;
    Stacks& stacks;
    Selection& selection;
    Values& values;
    Agent& agent;
    KernelWatch& kernels;
    BreakpointSites& sites;
    Resolvers& resolvers;
    SafePoints& safe_points;
    EntryTraps& traps;
    Stepper& stepper;
    Interrupter& interrupter;
};

}  // namespace pycudadbg::gdb
