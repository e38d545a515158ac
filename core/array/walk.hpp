// Visits to every element of an array, decoded. They go in the order of memory, which they read a piece at a time, and
// throw RequestError if some cannot be read.
#pragma once

#include <functional>
#include <span>

#include "core/array/array.hpp"

namespace pycudadbg::core {

inline constexpr std::size_t batch_bytes = 16 << 10;

// The index is in C's order.
void for_each_element(const Array& array, const Memory& memory,
                      const std::function<void(std::int64_t index, const char* bytes)>& visit);

// Gives the elements side by side, up to `batch_bytes` of them at once, for work that does not need their places.
void for_each_batch(const Array& array, const Memory& memory,
                    const std::function<void(std::span<const char> elements)>& visit);

}  // namespace pycudadbg::core
