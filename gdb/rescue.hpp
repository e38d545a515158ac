#pragma once

#include <vector>

#include "core/binary/library.hpp"

namespace pycudadbg::gdb {

// For a process whose debugger has died or hung: puts back the code of these libraries wherever a
// breakpoint was left in it, as the process would die of the next one that it reached.
void remove_abandoned_breakpoints(core::ProcessId pid, const std::vector<core::LibraryPointer>& libraries);

}  // namespace pycudadbg::gdb
