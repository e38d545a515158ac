// A driver that is asked for a GPU core, and not to abort, hides a fault for a while. The wait for the kernel can
// succeed before the core is begun, and other waits do for up to half a second after it is written. What the GPU cannot
// do in between is record a timed event. So we put one ahead of each wait, look for the core after it, and hold the
// call until the driver gives its error.
#pragma once

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {

// Before the driver is initialised.
void disarm_gpu_cores();

// Null unless the entry point waits for the GPU, or prepares for a wait.
const WaitShape* wait_shape_of(const EntryPoint& entry, const call_log::CallLog& log);

// These are for an entry point that has a shape. The second is for a call that has succeeded, and gives the result
// that it would have had with no core.
void prepare_wait(const EntryPoint& entry, const Arguments& arguments, const call_log::CallLog& log);
int result_of_wait(const EntryPoint& entry, const Arguments& arguments, const call_log::CallLog& log);

// For each launch. The driver crashes if the process exits while it writes a core.
void hold_exit_for_core(const call_log::CallLog& log);

}  // namespace pycudadbg::runtime
