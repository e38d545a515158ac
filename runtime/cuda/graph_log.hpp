// Writing each executable graph's kernels into the call log, with the lines that captured them.
#pragma once

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {

// For a call that has made, changed or destroyed a graph, during which the context gave out these ids.
void log_graph_call(const EntryPoint& entry, const Arguments& arguments, call_log::GridIds ids, call_log::CallLog& log);

// 0 if they are not known.
std::size_t count_kernels_in(std::uint64_t executable);

// Says which graph it is, and which of its replays.
void number_replay(std::uint64_t executable, call_log::Launch& replay);

// Tells the launcher, once for each allocation, if the replay with this place in the ring will use freed memory.
void check_graph_inputs(std::uint64_t executable, std::uint64_t sequence, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
