#include "runtime/cuda/intern_pool.hpp"

#include <algorithm>
#include <cstring>

namespace pycudadbg::runtime {
namespace {

using call_log::InternPool;
constexpr auto relaxed = std::memory_order_relaxed;

// An interned item can refer to one that is as much older again, and then half the ring is still ahead of both.
constexpr std::uint64_t oldest_reused = InternPool::size / 4;

// With no lock: an entry that two threads have torn matches no key.
struct Known {
    call_log::Counter key_xor_id;
    call_log::Counter interned;
};
struct alignas(64) Bucket {
    std::array<Known, 4> entries;
};

std::array<Bucket, 1U << 14U> known_notes;
InternPool* ring = nullptr;

auto& bucket_for(InternKey key) { return known_notes[key.value() % known_notes.size()].entries; }

bool has_key(const Known& known, std::uint64_t interned, InternKey key) {
    return (known.key_xor_id.load(relaxed) ^ interned) == key.value();
}

}  // namespace

void use_intern_pool(InternPool& intern_pool) {
    if (ring != nullptr) {
        for (Bucket& bucket : known_notes) {
            for (Known& known : bucket.entries) known.interned.store(0, relaxed);
        }
    }
    ring = &intern_pool;
}

InternId find_interned(InternKey key) {
    for (const Known& known : bucket_for(key)) {
        const std::uint64_t interned = known.interned.load(std::memory_order_acquire);
        if (has_key(known, interned, key) && ring->head.load(relaxed) - interned < oldest_reused)
            return InternId{interned};
    }
    return {};
}

void remember_interned(InternKey key, InternId interned) {
    Known& replaced = *std::ranges::min_element(bucket_for(key), {}, [&](const Known& known) {
        const std::uint64_t age = known.interned.load(relaxed);
        return has_key(known, age, key) ? 0 : age + 1;
    });
    replaced.key_xor_id.store(key.value() ^ static_cast<std::uint64_t>(interned), relaxed);
    replaced.interned.store(static_cast<std::uint64_t>(interned), std::memory_order_release);
}

InternId intern(InternKey key, std::initializer_list<std::span<const std::byte>> parts) {
    std::uint64_t size = 0;
    for (const auto part : parts) size = std::min(size + part.size(), InternPool::largest);
    const InternId interned = ring->reserve(size);
    std::byte* to = ring->content_of(interned);
    for (const std::byte* end = to + size; const auto part : parts)
        to = std::copy_n(part.begin(), std::min<std::size_t>(part.size(), end - to), to);
    remember_interned(key, interned);
    return interned;
}

std::string_view text_of(InternId interned) {
    if (interned == InternId{}) return {};
    const std::byte* content = ring->content_of(interned);
    std::uint64_t size = 0;
    std::memcpy(&size, content - sizeof size, sizeof size);
    return {reinterpret_cast<const char*>(content), size};
}

InternId intern_text(std::string_view text) {
    InternKey key(InternKey::Of::text);
    for (const char letter : text) key.add(static_cast<unsigned char>(letter));
    const InternId known = find_interned(key);
    return known != InternId{} ? known : intern(key, {std::as_bytes(std::span(text))});
}

}  // namespace pycudadbg::runtime
