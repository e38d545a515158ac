// Keeping the launches that leave the ring before a wait has seen them end.
#pragma once

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {

// For a wait that has succeeded, and has this place in the ring.
void note_wait(const call_log::Launch& wait, std::uint64_t sequence, call_log::CallLog& log);

// For whatever leaves the ring.
void keep_if_lingering(const call_log::Launch& launch, call_log::CallLog& log);

}  // namespace pycudadbg::runtime
