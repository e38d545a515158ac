// What a job is to debug, and how.
#pragma once

#include <set>
#include <variant>

#include "core/binary/debug_target.hpp"
#include "core/crash/incident.hpp"
#include "core/launch/invocation.hpp"
#include "core/launch/launch.hpp"
#include "core/numbers/options.hpp"
#include "core/replay/capture_folder.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::gdb {

// What `catch` knew beside a core file.
struct Evidence {
    core::Incident incident;
    core::AllocationMap allocations;
};
using EvidencePointer = std::shared_ptr<const Evidence>;

struct FollowOptions {
    std::set<int> ranks{};  // If there are any, other ranks are left alone.
    // A front end with one view is shown a stop only when it has gone on from the last.
    bool shows_one_stop = true;
};

struct PostMortem {
    core::DebugTarget target;
    core::Path project{};  // By default, that of the script that it ran.
    EvidencePointer evidence{};
};

struct JobOptions {
    // What to launch, the process to attach to, or what is left of one.
    std::variant<core::LaunchOptions, core::ProcessId, PostMortem> program;
    core::CapturePointer replayed{};  // If there is one, what is launched is its replay, and has no target.
    std::string debugger = "auto";
    std::vector<std::string> user_code{};
    std::vector<core::Path> symbol_files{};
    core::Path log{};

    FollowOptions following{};
    ExceptionFilters filters{};
    core::NanOptions nans{};
    core::Invocation invocation{};
    bool block_launches = true;
    bool records_blocks = true;  // PyTorch's.
    bool stop_at_start = false;
    bool loads_agent = true;         // Into a process that is attached to.
    bool explains_unreached = true;  // At the end, also breakpoints that had code and were never hit.
    // Without a group of its own, a launched program shares the launcher's place on a terminal.
    bool own_process_group = true;
    // Run in another process, in which only the descriptor given here is still open.
    std::function<void()> if_launcher_dies = [] {};
    int descriptor_if_launcher_dies = -1;
};

}  // namespace pycudadbg::gdb
