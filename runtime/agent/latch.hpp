// Python lets other threads run while one starts the agent, and those would pass their breakpoints unseen. So they
// wait at a latch.
#pragma once

#include "runtime/support/python_api.hpp"

namespace pycudadbg::runtime {

// False if a thread has closed it already. Only that thread may open it.
bool close_latch();
void open_latch();

// Waits, without the GIL, while another thread has it closed.
void wait_at_latch();

// While it lives, the next Python line of every other thread leads to the latch, and this thread has no events.
// Python code must be free to run where it is made.
class LinesLatched {
public:
    LinesLatched();
    LinesLatched(const LinesLatched&) = delete;
    LinesLatched& operator=(const LinesLatched&) = delete;
    ~LinesLatched();
};

// From 3.12 that takes an id in sys.monitoring, which becomes the agent's. agent/native.pyi has the type.
PyObject* latch_tool_id(PyObject* module, PyObject* nothing);

}  // namespace pycudadbg::runtime
