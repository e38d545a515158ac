// Has the driver keep a faulting kernel as it is, so that cuda-gdb can come for it. The driver says when it is waiting,
// and that is passed to the launcher in place of the terminal.
#pragma once

namespace pycudadbg::runtime {

// For the length of cuInit, which reads the variable. A child that inherited it would wait with nobody to come.
void ask_for_fault_wait();
void stop_asking_for_fault_wait();

}  // namespace pycudadbg::runtime
