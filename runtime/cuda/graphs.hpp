// Which kernels each executable graph has, so that a replay is debugged as their launches would be.
#pragma once

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {

// For a call that has made, changed or destroyed one, or has put a kernel into a graph.
void follow_graph_call(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

struct Replay {
    std::uint64_t graph = 0;  // The one that was asked for, or one that has copies of its kernels.
    bool needs_debugger = false;
    // So that a step does not end before its kernel has begun, and cuda-gdb does not come for a condition while the
    // thread is loading its next kernel.
    bool should_block = false;
};

// It queues on the stream what the copies need.
Replay prepare_replay(std::uint64_t graph, std::uint64_t stream, const Arguments& arguments, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
