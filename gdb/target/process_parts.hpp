#pragma once

#include "core/launch/joining.hpp"
#include "gdb/control/patch_ledger.hpp"
#include "gdb/control/return_plan.hpp"
#include "gdb/control/signal_plan.hpp"
#include "gdb/python/agent.hpp"
#include "gdb/stack/stacks.hpp"

namespace pycudadbg::gdb {

// What a job shares among its attachments.
struct AttachmentContext {
    core::EventLoop& loop;
    core::PrivateFolder& folder;
    core::DebugFileLocator& debug_files;
    core::UserCode& user_code;
    Breakpoints& breakpoints;
    const Listener& listener;
    Blocking blocking = Blocking::none;
    bool records_blocks = true;
    std::shared_ptr<CubinCache> cubins = std::make_shared<CubinCache>();

    const core::JoiningFolder* joining = nullptr;  // Null unless a process that is attached to is to get the agent.

    std::shared_ptr<JitContext> jit = std::make_shared<JitContext>(user_code, folder, listener);
    const core::Replay* replay = nullptr;  // Null unless the program is one.
    core::NanOptions nans{};
    core::Invocation invocation{};

    // These are one process's.
    ProcessLabel label{};
    bool may_use_gpu = true;
};

// A stop that the user is looking at, while one debugger hands over to the next.
struct CarriedStop {
    core::OsThreadId thread{};
    StopReason reason{};
    std::optional<WaitingThread> waiting{};      // An interrupted thread may be in a system call, and runs on.
    std::optional<core::Traceback> traceback{};  // If the agent holds it. See Stacks::hold.
};

// What a process keeps from one debugger to the next.
struct ProcessParts {
    ProcessParts(const AttachmentContext& context, core::DebugTarget debug_target)
        : target(std::move(debug_target)),
          libraries(target.live_pid(), context.debug_files),
          agent(target.live_pid(), context.breakpoints, context.user_code, libraries, context.listener),
          patches(libraries, context.user_code, target.live_pid()),
          kernels({context.loop, context.folder, context.breakpoints, context.listener, *context.cubins},
                  target.live_pid(), libraries, context.user_code, *context.jit) {}

    core::DebugTarget target;
    core::Libraries libraries;
    Agent agent;
    PatchLedger patches;
    KernelWatch kernels;
    EvidencePointer evidence;         // Null unless it is a core file from `catch`.
    bool has_runtime = true;          // From its start.
    bool was_suspended = false;       // When we joined it.
    bool has_told_of_python = false;  // That its frames cannot be read.
    CrashHistory crashes;
    std::vector<std::string> settings;  // The user's, as commands.
    std::optional<CarriedStop> carried_stop;
    std::map<int, int> hits_to_ignore;     // By breakpoint, the hits that the last debugger had yet to skip.
    std::optional<core::Address> lost_at;  // Once one has gone: where the stop was that it had told of, or null.
};

}  // namespace pycudadbg::gdb
