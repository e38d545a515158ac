// Writing allocations and their frees into the call log.
#pragma once

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {

void log_allocation(std::uint64_t start, std::uint64_t size, call_log::Allocation::Kind kind, call_log::CallLog& log);
void log_freed_block(std::uint64_t start, call_log::CallLog& log);

// For a call of the driver's that has given memory.
void log_driver_allocation(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);
// Before a call that takes it back, as another thread may be given the same address before that returns.
void log_driver_free(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

// A graph may be using any of them.
void keep_frees_of_present_blocks(const call_log::CallLog& log);

}  // namespace pycudadbg::runtime
