// Calling the driver, and recording what it takes to blame a launch.
#pragma once

#include "runtime/cuda/overrides.hpp"

namespace pycudadbg::runtime {

Outcome call_driver(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

// The same, where launches are recorded.
Outcome call_and_log_work(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
