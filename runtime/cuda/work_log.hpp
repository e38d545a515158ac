// Calling the driver, and recording what it takes to blame a launch.
#pragma once

#include "runtime/cuda/overrides.hpp"

namespace pycudadbg::runtime {

Outcome call_driver(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

// The same, where launches are recorded.
Outcome call_and_log_work(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

// The sequence number of the last launch or wait that that has logged.
std::uint64_t latest_launch_of_thread();

}  // namespace pycudadbg::runtime
