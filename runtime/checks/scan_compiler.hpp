#pragma once

#include "runtime/checks/gpu_scanner.hpp"

namespace pycudadbg::runtime {

// A cubin for the caller to free. Null, with the problem reported, if it cannot be made.
char* compile_scan_kernel(int architecture, Depths depths, OperationLog& log);

}  // namespace pycudadbg::runtime
