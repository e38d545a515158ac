// What takes every element of an array. Each throws RequestError if it cannot be done.
#pragma once

#include <string>

#include "core/array/array.hpp"

namespace pycudadbg::core {

// "count=6 min=0 max=5 mean=2.5 nan=0 inf=0". The minimum, maximum and mean are of the finite elements.
std::string summarize(const Array& array, const Memory& memory);

// Writes NumPy's .npy format, in one step, and over no other kind of file. Gives the type written, which is float32 for
// those that NumPy lacks.
ElementType save_for_numpy(const Array& array, const Memory& memory, const Path& file);

// If it is only a part of what was asked for, says in brackets how.
inline std::string note_on_whole(const Array& array) { return array.whole ? " (" + array.whole->relation + ")" : ""; }

}  // namespace pycudadbg::core
