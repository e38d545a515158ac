// Numba's arrays, and the records that runtime/agent/jit/numba_variables.py keeps of its other variables.
#pragma once

#include "gdb/values/kernel_variables.hpp"

namespace pycudadbg::gdb {

// These are given the variables that the debugger lists.
bool has_numba_records(const std::vector<KernelVariable>& listed);
std::vector<KernelVariable> numba_variables(MiClient& debugger, const std::vector<KernelVariable>& listed);

}  // namespace pycudadbg::gdb
