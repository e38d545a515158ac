#pragma once

#include "core/binary/library.hpp"
#include "gdb/breakpoints.hpp"

namespace pycudadbg::gdb {

// A breakpoint in a kernel has no code until the GPU loads that kernel, so gdb slides it to the
// nearest host code: the kernel's launcher, or the next function. Stopping there would mislead.
// This says whether the host code at `address`, which is `line` of `file`, is such a stand-in.
bool stands_in_for_device_code(const Location& wanted, const core::Library& library, core::Address address,
                               const core::Path& file, int line);

}  // namespace pycudadbg::gdb
