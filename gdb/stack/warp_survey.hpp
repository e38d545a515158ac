// Where the warps of each running kernel are. A core file would say too, but on a full GPU cuda-gdb holds that for
// many seconds to write one.
#pragma once

#include "core/cuda/running_kernel.hpp"
#include "gdb/mi/threads.hpp"

namespace pycudadbg::gdb {

struct SurveyedKernel {
    struct Warp {
        GpuThread thread;
        core::Frame place;
    };

    core::RunningKernel kernel;  // Its launch is not yet known.
    Warp sample;                 // One that is not at a barrier, if there is any.
};

// It moves the debugger's focus.
std::vector<SurveyedKernel> survey_warps(MiClient& debugger, Threads& threads, const core::UserCode& user_code);

}  // namespace pycudadbg::gdb
