// The containers of the call log. Each has a fixed size, and forgets its oldest content.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace pycudadbg::call_log {

using Counter = std::atomic<std::uint64_t>;

// The newest items, by their sequence numbers. Any thread may add one, and nobody waits.
template <class Item, std::size_t Size>
struct Ring {
    static constexpr std::uint64_t size = Size;

    struct alignas(64) Slot {
        Counter stamp;  // One more than the sequence number, once the item is whole.
        Item item;
    };

    std::uint64_t add(const Item& item) {
        return add(item, [](const Item&) {});
    }

    std::uint64_t add(const Item& item, const auto& before_overwriting) {
        const std::uint64_t sequence = head.fetch_add(1, std::memory_order_relaxed);
        if (const Item* oldest = sequence < size ? nullptr : find(sequence - size)) before_overwriting(*oldest);
        Slot& slot = slots[sequence % size];
        slot.stamp.store(0, std::memory_order_relaxed);
        std::atomic_thread_fence(std::memory_order_release);
        slot.item = item;
        slot.stamp.store(sequence + 1, std::memory_order_release);
        // Or the next one would wait for memory.
        for (std::size_t at = 0; at < sizeof slot; at += alignof(Slot))
            __builtin_prefetch(reinterpret_cast<const char*>(&slots[(sequence + 2) % size]) + at, 1);
        return sequence;
    }

    // Only so that time passes.
    void skip() { head.fetch_add(1, std::memory_order_relaxed); }

    // Null if it is not whole yet, or has been overwritten.
    Item* find(std::uint64_t sequence) {
        Slot& slot = slots[sequence % size];
        return slot.stamp.load(std::memory_order_acquire) == sequence + 1 ? &slot.item : nullptr;
    }

    alignas(64) Counter head;
    std::array<Slot, Size> slots;
};

// Items of any size, each a 64-bit size and then the content. One is known by the count of bytes before its content,
// and 0 is none.
template <class Id, std::uint64_t Size>
struct ByteRing {
    static constexpr std::uint64_t size = Size;
    static constexpr std::uint64_t largest = 1U << 20U;

    // The caller writes the content.
    Id reserve(std::uint64_t length) {
        const std::uint64_t room = sizeof length + (length + 7) / 8 * 8;
        std::uint64_t start = head.fetch_add(room, std::memory_order_relaxed);
        while (start % size + room > size) start = head.fetch_add(room, std::memory_order_relaxed);
        std::memcpy(&bytes[start % size], &length, sizeof length);
        __builtin_prefetch(&bytes[(start + 2 * room + 64) % size], 1);  // Or the next one would wait for memory.
        return Id{start + sizeof length};
    }

    std::byte* content_of(Id id) {
        return bytes.data() + (static_cast<std::uint64_t>(id) - sizeof(Id)) % size + sizeof(Id);
    }

    alignas(64) Counter head;
    alignas(64) std::array<std::byte, size> bytes;
};

// What many items share is written once, as an interned item.
enum class InternId : std::uint64_t {};
using InternPool = ByteRing<InternId, 32U << 20U>;

}  // namespace pycudadbg::call_log
