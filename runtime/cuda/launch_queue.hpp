// Keeps the driver's queue of work from filling.
//
// A call into a full queue waits with a lock that cuda-gdb needs in order to attach. If the GPU is itself waiting for
// cuda-gdb, at a fault or a condition, nothing ever moves. So we do that waiting first, with no lock of the driver's.
// A replay is kept out even where no debugger may come: driver 580 crashes if the GPU faults while one waits for room.
#pragma once

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {

// Before any call.
void wait_for_room_in_queue(const EntryPoint& entry, const Arguments& arguments, const call_log::Settings& settings);

}  // namespace pycudadbg::runtime
