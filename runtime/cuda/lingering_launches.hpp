// What is kept of the launches that leave the ring: their count, and those that no wait has seen end.
#pragma once

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {

// For a wait that has succeeded, and has this place in the ring.
void note_wait(const call_log::Launch& wait, std::uint64_t sequence, call_log::CallLog& log);

// For whatever leaves the ring.
void retire_launch(const call_log::Launch& launch, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
