// Places where gdb puts a breakpoint that are not what the user meant. The program goes on past them.
#pragma once

#include "core/binary/library.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::gdb {

// A PLT entry, which has the name of the function that it jumps to.
bool is_import_stub(const core::Library& library, core::Address address);

// Code from another file of the same name. `file` is what gdb calls the source of the code at `address`.
bool is_in_namesake(const Location& wanted, const core::Library& library, core::Address address,
                    const core::Path& file);

// A breakpoint in a kernel has no code until the GPU loads that kernel, so gdb slides it to the
// nearest host code: the kernel's launcher, or the next function.
// This says whether the host code at `address`, which is `line` of `file`, is such a spurious location.
bool is_host_stub_of_device_code(const Location& wanted, const core::Library& library, core::Address address,
                                 const core::Path& file, int line);

}  // namespace pycudadbg::gdb
