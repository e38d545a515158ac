// How the elements of an array differ from what their memory holds.
#pragma once

#include <span>

#include "core/array/element.hpp"

namespace pycudadbg::core {

struct Encoding {
    bool is_big_endian = false;
    bool is_conjugated = false;
    bool is_negated = false;
    bool is_all_zeros = false;  // It has no memory.

    [[nodiscard]] bool needs_decoding() const { return is_big_endian || is_conjugated || is_negated; }
};

// Turns copies of stored elements, side by side, into the elements that they stand for.
void decode(const Encoding& encoding, const ElementType& type, std::span<char> elements);

}  // namespace pycudadbg::core
