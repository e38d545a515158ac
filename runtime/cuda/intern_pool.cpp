#include "runtime/cuda/intern_pool.hpp"

#include <algorithm>
#include <cstring>

namespace pycudadbg::runtime {
namespace {

using record::Notes;
constexpr auto relaxed = std::memory_order_relaxed;

// A note can refer to one that is as much older again, and then half the ring is still ahead of both.
constexpr std::uint64_t oldest_reused = Notes::size / 4;

// With no lock: an entry that two threads have torn matches no key.
struct Known {
    record::Counter key_xor_note;
    record::Counter note;
};
struct alignas(64) Bucket {
    std::array<Known, 4> entries;
};

std::array<Bucket, 1U << 14U> known_notes;
Notes* ring = nullptr;

auto& bucket_for(NoteKey key) { return known_notes[key.value() % known_notes.size()].entries; }

bool has_key(const Known& known, std::uint64_t note, NoteKey key) {
    return (known.key_xor_note.load(relaxed) ^ note) == key.value();
}

std::uint64_t reserve(std::uint64_t size) {
    const std::uint64_t start = ring->head.fetch_add(size, relaxed);
    return start % Notes::size + size <= Notes::size ? start : ring->head.fetch_add(size, relaxed);
}

}  // namespace

void write_notes_to(Notes& notes) {
    if (ring != nullptr) {
        for (Bucket& bucket : known_notes) {
            for (Known& known : bucket.entries) known.note.store(0, relaxed);
        }
    }
    ring = &notes;
}

NoteId find_note(NoteKey key) {
    for (const Known& known : bucket_for(key)) {
        const std::uint64_t note = known.note.load(std::memory_order_acquire);
        if (has_key(known, note, key) && ring->head.load(relaxed) - note < oldest_reused) return NoteId{note};
    }
    return {};
}

void remember_note(NoteKey key, NoteId note) {
    Known& replaced = *std::ranges::min_element(bucket_for(key), {}, [&](const Known& known) {
        const std::uint64_t age = known.note.load(relaxed);
        return has_key(known, age, key) ? 0 : age + 1;
    });
    replaced.key_xor_note.store(key.value() ^ static_cast<std::uint64_t>(note), relaxed);
    replaced.note.store(static_cast<std::uint64_t>(note), std::memory_order_release);
}

NoteId write_note(NoteKey key, std::initializer_list<std::span<const std::byte>> parts) {
    std::uint64_t size = 0;
    for (const auto part : parts) size = std::min(size + part.size(), Notes::largest);
    const std::uint64_t start = reserve(sizeof size + (size + 7) / 8 * 8);

    std::byte* to = &ring->bytes[start % Notes::size];
    std::memcpy(to, &size, sizeof size);
    to += sizeof size;
    for (const std::byte* end = to + size; const auto part : parts)
        to = std::copy_n(part.begin(), std::min<std::size_t>(part.size(), end - to), to);

    const NoteId note{start + sizeof size};
    remember_note(key, note);
    return note;
}

std::string_view text_of(NoteId note) {
    if (note == NoteId{}) return {};
    const std::byte* start = &ring->bytes[(static_cast<std::uint64_t>(note) - sizeof(std::uint64_t)) % Notes::size];
    std::uint64_t size = 0;
    std::memcpy(&size, start, sizeof size);
    return {reinterpret_cast<const char*>(start + sizeof size), size};
}

NoteId text_note(std::string_view text) {
    NoteKey key(NoteKey::Of::text);
    for (const char letter : text) key.add(static_cast<unsigned char>(letter));
    const NoteId known = find_note(key);
    return known != NoteId{} ? known : write_note(key, {std::as_bytes(std::span(text))});
}

}  // namespace pycudadbg::runtime
