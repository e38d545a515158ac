// Makes a debugger detach by itself, as only then does cuda-gdb take its breakpoints out of the GPU.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "core/util/ids.hpp"

namespace pycudadbg::gdb {

// For a debugger whose input has ended, which it sees only once the process stops. A signal to the
// debugger itself will not do: that can leave the process stopped, or dying of a breakpoint.
void make_debugger_let_go(core::ProcessId pid, const std::function<void()>& wait_for_debugger);

// The same, from the cleanup process of a launcher that was killed.
void release_from_orphaned_debugger(core::ProcessId pid, std::chrono::seconds patience);

// For when cuda-gdb was killed too. It may have left the GPU suspended or with breakpoints, which only another can
// mend.
void release_gpu(core::ProcessId pid, const std::string& debugger, std::chrono::seconds patience);

}  // namespace pycudadbg::gdb
