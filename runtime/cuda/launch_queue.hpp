// Keeps the driver's queue of launches from filling.
//
// A launch into a full queue waits with a lock that cuda-gdb needs in order to attach. If the GPU is itself waiting for
// cuda-gdb, at a fault or a condition, nothing ever moves. So we do that waiting first, with no lock.
#pragma once

#include <cstdint>

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {

// Before a launch that is not captured.
void wait_for_room_in_queue(const call_log::Launch& launch, std::uint64_t stream);

}  // namespace pycudadbg::runtime
