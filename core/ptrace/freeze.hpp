#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/util/ids.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {

struct FrozenThread {
    OsThreadId id{};
    std::optional<user_regs_struct> registers{};  // Nothing if it is stuck in the kernel and did not stop.

    [[nodiscard]] Address pthread() const { return {registers ? processor::pthread_in(*registers) : 0}; }
};

// Stops every thread of the process, calls `look`, and lets them go on. No signal is sent or lost, and
// if we are killed the kernel lets them go. Throws FatalError if the process cannot be traced.
void while_frozen(ProcessId pid, const std::function<void(const std::vector<FrozenThread>&)>& look);

}  // namespace pycudadbg::core
