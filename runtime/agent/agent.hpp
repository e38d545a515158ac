// The C side of the agent, whose Python side is in agent/.
#pragma once

#include <atomic>

#include "runtime/support/python_api.hpp"

namespace pycudadbg::runtime {

// Just before the program's first line. False, with an exception set, if it is wanted and cannot start.
bool start_agent();

// At the audit event `sys.excepthook`.
void tell_agent_of_uncaught(PyObject* arguments);

// How often the launcher has had news for the agent.
inline std::atomic<unsigned long> wakes = 0;
inline unsigned long count_wakes() { return wakes.load(std::memory_order_relaxed); }

// Calls into the agent. In a program at its recursion limit, that is raised for the call.
PyObject* call_with_headroom(PyObject* function, PyObject* arguments);

}  // namespace pycudadbg::runtime
