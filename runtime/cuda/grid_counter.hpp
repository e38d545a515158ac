// A context numbers its grids, and a fault or cuda-gdb gives that number. No call tells it to the host. Counting calls
// would go wrong, as copies, fills and the driver's own kernels take numbers by rules that are not published. So the
// driver's own count is read: it is the word near the context that keeps step with what a kernel of ours reads as
// %gridid.
#pragma once

#include <cstdint>

namespace pycudadbg::runtime {

struct GridCounter {
    const std::uint64_t* word = nullptr;  // Null if there is none that keeps step.
    std::uint64_t lead = 0;               // How far it is ahead of the last id that was given.

    [[nodiscard]] std::uint64_t next_id() const {
        return word == nullptr ? 0 : __atomic_load_n(word, __ATOMIC_RELAXED) + 1 - lead;
    }
};

// For the current context, which must have no work yet, as this waits for the GPU.
GridCounter find_grid_counter(std::uint64_t context);

}  // namespace pycudadbg::runtime
