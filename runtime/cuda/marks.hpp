// Now and then a stream is made to write down how far it has come. A graph's replays all have the same grid ids, and a
// kernel that has ended has none, so only these tell them apart.
#pragma once

#include "runtime/cuda/contexts.hpp"

namespace pycudadbg::runtime {

// Before a launch or a replay. `stream` is the handle that the driver takes.
void mark_if_due(const call_log::Launch& launch, std::uint64_t stream, Context& context, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
