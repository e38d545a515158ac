#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "core/binary/library.hpp"

namespace pycudadbg::gdb {

// For a process whose debugger has died or hung: puts back the code of these libraries wherever a
// breakpoint was left in it, as the process would die of the next one that it reached.
void remove_abandoned_breakpoints(core::ProcessId pid, const std::vector<core::LibraryPointer>& libraries);

// For a debugger whose input has ended, which it sees only once the process stops. A signal to the
// debugger itself will not do: that can leave the process stopped, or dying of a breakpoint.
void make_debugger_let_go(core::ProcessId pid, const std::function<void()>& wait_for_debugger);

// The same, from the cleanup process of a launcher that was killed.
void release_from_orphaned_debugger(core::ProcessId pid, std::chrono::seconds patience);

}  // namespace pycudadbg::gdb
