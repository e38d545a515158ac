// Parts of an array, chosen as NumPy and PyTorch choose them. Nothing is read. These throw RequestError.
#pragma once

#include <optional>

#include "core/array/array.hpp"

namespace pycudadbg::core {

// A negative one counts from the end.
std::size_t axis_numbered(const Array& array, std::int64_t number);

// Without that axis.
Array at_index(Array array, std::size_t axis, std::int64_t index);
Array sliced(Array array, std::size_t axis, std::optional<std::int64_t> start, std::optional<std::int64_t> stop);

// PyTorch counts them in elements.
std::vector<std::int64_t> strides_in_elements(const Array& array);

// The text of its one element.
std::string only_element(const Array& array, const Memories& memories);

}  // namespace pycudadbg::core
