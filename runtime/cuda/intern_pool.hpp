// Writing the record's notes, each once for as long as it stays in the ring.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {

using record::NoteId;

// A hash of all that a note's content follows from.
class NoteKey {
public:
    enum class Of : std::uint64_t { text = 1, code, python_stack, callers, kernel, kernel_origin, site };

    explicit NoteKey(Of kind) { add(static_cast<std::uint64_t>(kind)); }

    NoteKey& add(std::uint64_t word) {
        const auto product = static_cast<unsigned __int128>(value_ ^ word) * 0x9e3779b97f4a7c15U;
        value_ = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
        return *this;
    }

    [[nodiscard]] std::uint64_t value() const { return value_; }

private:
    std::uint64_t value_ = 0x243f6a8885a308d3U;
};

void write_notes_to(record::Notes& notes);

// None if it is unknown, or so old that it might be overwritten while it is still referred to.
NoteId find_note(NoteKey key);
void remember_note(NoteKey key, NoteId note);

// What does not fit in the largest note is cut off.
NoteId write_note(NoteKey key, std::initializer_list<std::span<const std::byte>> parts);

NoteId text_note(std::string_view text);
std::string_view text_of(NoteId note);

}  // namespace pycudadbg::runtime
