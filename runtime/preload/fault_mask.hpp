// Linux ends a process at once if a thread faults with that signal blocked, as the threads of many pools have it. So
// those signals are only said to be blocked.
#pragma once

#include <csignal>

namespace pycudadbg::runtime {

void keep_faults_unblocked();

// A bit for each signal that the program has blocked in this thread, and that is not. A new thread inherits them.
unsigned feigned_blocks();
void inherit_feigned_blocks(unsigned blocks);

bool is_feigned_blocked(int signal);

}  // namespace pycudadbg::runtime
