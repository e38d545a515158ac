#pragma once

#include "gdb/job.hpp"

namespace pycudadbg::gdb {

// `options` gives the debugger and its log. Throws core::Failure.
core::KernelFault read_gpu_core(const core::Path& file, JobOptions options, const core::FindingSink& report);

}  // namespace pycudadbg::gdb
