// Getting our code run by the interpreter.
#pragma once

#include <string_view>

#include "runtime/support/python_api.hpp"

namespace pycudadbg::runtime {

inline constexpr std::string_view end_of_python = "cpython._PySys_ClearAuditHooks";

// Before the interpreter starts, and once. The hook hears the events that start with c, e, i or s, and returns -1 with
// an exception.
void add_audit_hook(int (*hook)(std::string_view event, PyObject* arguments));

// Runs the source in a new namespace, and gives that.
PyObject* run_python(const char* source, const char* file_name);

}  // namespace pycudadbg::runtime
