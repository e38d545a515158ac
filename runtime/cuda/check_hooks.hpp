// Where the interposer calls runtime/checks, if the settings say that operations are checked.
#pragma once

#include "runtime/cuda/overrides.hpp"

namespace pycudadbg::runtime {

// In place of call_and_log_work.
Outcome call_and_check(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

void add_region(const call_log::Allocation& made);
void remove_region(const call_log::Allocation& freed);

// By its name: whether it is the checks' own.
bool is_scan_kernel(std::uint64_t handle);

}  // namespace pycudadbg::runtime
