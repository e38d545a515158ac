// The answers that the user has asked for in place of the driver's.
#pragma once

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {

// Sets the entry point's `replacement` and `is_overridden`.
void find_overrides(EntryPoint& entry, call_log::CallLog& log);

struct Outcome {
    std::uint64_t result = 0;
    bool was_overridden = false;
};

Outcome call_with_overrides(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
