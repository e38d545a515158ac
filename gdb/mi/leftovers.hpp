#pragma once

#include "core/util/files.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::gdb {

// Only for one that has ended, and before the next.
bool was_killed_cuda_gdb(core::ProcessId debugger, const core::Path& temporary_folder);

// Removes what a cuda-gdb that has ended, and the GPU driver on its behalf, have left in its temporary folder. That
// cannot be our private one, as it must be the program's. For a plain gdb there is nothing.
void remove_leftovers(core::ProcessId debugger, const core::Path& temporary_folder);

}  // namespace pycudadbg::gdb
