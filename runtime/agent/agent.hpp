// The C side of the agent, whose Python side is in agent/.
#pragma once

#include <atomic>

#include "runtime/support/python_api.hpp"

// How often the launcher has had news for the agent. One that has attached adds to it as it leaves.
extern "C" [[gnu::visibility("default")]] std::atomic<unsigned long> pycudadbg_wakes;

namespace pycudadbg::runtime {

// Whether its launcher is one that has attached.
inline bool has_joined = false;

// Or turns it to a new launcher. False, with an exception set, if it is wanted and cannot start.
bool start_agent();
// The same for the part in agent/jit, which `catch` wants too.
bool follow_kernel_compilers();
bool has_agent();
// From now on the next Python line of any thread is an event, at which the agent asks what is new.
void wake_agent();
// For an event of sys.monitoring's that came before the agent did.
PyObject* tell_agent_of_line(PyObject* arguments);
// As the interpreter ends.
void forget_agent();

// These are for audit events: `sys.excepthook`, and `exec`, where it is false with an exception set.
void tell_agent_of_uncaught(PyObject* arguments);
bool tell_agent_of_modules();

inline unsigned long count_wakes() { return pycudadbg_wakes.load(std::memory_order_relaxed); }

// Calls into the agent, once no other thread is starting it. In a program at its recursion limit, that is raised for
// the call.
PyObject* call_with_headroom(PyObject* function, PyObject* arguments);

}  // namespace pycudadbg::runtime
