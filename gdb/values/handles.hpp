// C++ objects that only point to what the user wants to see: at::Tensor, py::object, nb::object and nb::ndarray.
// They are known by their fields, in the text that gdb prints, so they are found inside other values too.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/python/object_reader.hpp"

namespace pycudadbg::gdb {

// What values are read from. It holds only until the program next runs.
struct Readers {
    core::Memories memories;
    const core::ObjectReader* python = nullptr;  // Null if this Python's objects cannot be read.
};

// The text, with each of them replaced by what it stands for.
std::string with_readable_handles(std::string_view text, const Readers& readers);

// If the whole text is one that stands for a Python object, or for a tensor or array.
std::optional<core::Address> python_object_in(std::string_view text);
std::optional<core::Array> array_in(std::string_view text, const Readers& readers);

}  // namespace pycudadbg::gdb
