#pragma once

#include "core/cuda/device_registry.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::gdb {

// Where a breakpoint is in one file of device code.
struct DevicePlaces {
    std::vector<core::SourceLine> lines;  // None if it is known only by a symbol.
    core::DeviceModule::Kernels kernels;  // Those that can come to it.
};

bool may_be_in_kernel(const Breakpoint& breakpoint);

DevicePlaces find_places(const Breakpoint& breakpoint, const core::DeviceFile& file, int gpu);

// Whether these lines are in a kernel that is written in Python, and not just in a string there.
bool is_python_kernel(const core::DeviceFile& file, std::span<const core::SourceLine> lines);

// For a kernel whose code is not kept.
bool names_kernel(const Location& location, std::string_view symbol);

}  // namespace pycudadbg::gdb
