#pragma once

#include <optional>

#include "core/process/memory.hpp"
#include "runtime/shared/python_layout.hpp"

namespace pycudadbg::core {

using cpython::ObjectLayout;
using cpython::PythonLayout;

inline constexpr int oldest_python_minor = 10;
inline constexpr int newest_python_minor = 15;

// From a table up to 3.12, and then from the offsets that `runtime` itself publishes. Nothing for an
// unknown version.
std::optional<PythonLayout> python_layout(int minor, const Memory& memory, Address runtime);

}  // namespace pycudadbg::core
