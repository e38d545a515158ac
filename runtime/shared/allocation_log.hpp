// The part of the call log that says whose the GPU's memory is.
#pragma once

#include "runtime/shared/rings.hpp"

namespace pycudadbg::call_log {

struct Allocation {
    // A block is PyTorch's, and lies within what the driver has given it.
    enum class Kind : std::uint8_t { device, managed, pooled, mapped, host, block };
    static constexpr std::uint64_t never = ~std::uint64_t{0};

    std::uint64_t start = 0;
    std::uint64_t size = 0;
    Kind kind{};
    bool was_made_in_capture = false;  // Then it is the graph's own, even once it has been freed.
    InternId made_by{};                // Python stacks.
    InternId freed_by{};
    std::uint64_t made_at = 0;  // The sequence number of the next launch.
    std::uint64_t freed_at = never;

    [[nodiscard]] bool is_live_at(std::uint64_t sequence) const { return made_at <= sequence && sequence < freed_at; }
};

// A hash table by their starts.
struct LiveAllocations {
    static constexpr std::size_t size = 1U << 17U;
    static constexpr std::size_t most = size / 4 * 3;

    std::uint64_t count;
    bool has_lost_any;
    std::array<std::uint64_t, size> starts;  // 0 in a free slot.
    std::array<Allocation, size> slots;
};

struct Allocations {
    Counter version;  // Odd while a thread is changing the rest.
    LiveAllocations of_driver;
    LiveAllocations blocks;
    // The blocks that a step makes and frees would soon push out the driver's, and those that a graph may use.
    Ring<Allocation, 1U << 14U> freed_temporaries;
    Ring<Allocation, 1U << 17U> freed_others;
};

}  // namespace pycudadbg::call_log
