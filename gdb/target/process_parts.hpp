#pragma once

#include "core/cuda/attribution.hpp"
#include "gdb/control/patch_ledger.hpp"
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

    // These are one process's.
    ProcessLabel label{};
    bool may_use_gpu = true;
};

// What a process keeps from one debugger to the next.
struct ProcessParts {
    ProcessParts(const AttachmentContext& context, core::DebugTarget debug_target)
        : target(std::move(debug_target)),
          libraries(target.live_pid(), context.debug_files),
          agent(target.live_pid(), context.breakpoints, context.user_code, libraries, context.listener),
          patches(libraries, context.user_code, target.live_pid()) {}

    core::DebugTarget target;
    core::Libraries libraries;
    Agent agent;
    PatchLedger patches;
    bool has_runtime = true;
    std::unique_ptr<core::CallLogReader> call_log;
    std::map<int, int> hits_to_ignore;     // By breakpoint, the hits that the last debugger had yet to skip.
    std::optional<core::Address> lost_at;  // Once one is lost: where the stop was that it had told of, or null.
};

}  // namespace pycudadbg::gdb
