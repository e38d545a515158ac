// The agent's source of events in Python 3.10 and 3.11, which have no sys.monitoring. agent/native.pyi has the
// functions' types.
#pragma once

#include "runtime/support/python_api.hpp"

namespace pycudadbg::runtime {

PyObject* set_tracer(PyObject* module, PyObject* arguments);
PyObject* retrace(PyObject* module, PyObject* arguments);
PyObject* mark_line(PyObject* module, PyObject* arguments);

// So that it can be woken before there is an agent, and put to rest if none comes.
void prepare_tracer();
void stop_tracer();

void suspend_tracing(PyThreadState* thread);
void resume_tracing(PyThreadState* thread);

// Traces every thread until the agent has caught up. It does not need the GIL.
void wake_tracer();
// A step out of C++ is to end in the middle of the calling frame's line.
void trace_next_instruction();
// As the interpreter ends.
void forget_tracer();

}  // namespace pycudadbg::runtime
