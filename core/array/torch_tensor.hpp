#pragma once

#include <optional>

#include "core/array/array.hpp"

namespace pycudadbg::core {

// Reads a c10::TensorImpl with no debug info, which a stock PyTorch lacks. Nothing if it is not a dense tensor.
std::optional<Array> read_tensor(const Memory& memory, Address implementation);

// The same as text, which may also say that the tensor is undefined or of another kind. Nothing if it is no tensor.
std::optional<std::string> describe_tensor(const Memories& memories, Address implementation);

}  // namespace pycudadbg::core
