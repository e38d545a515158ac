// For `replay --build` of a kernel that nvcc compiled.
#pragma once

#include "core/replay/capture_folder.hpp"
#include "core/replay/kernel_builds.hpp"

namespace pycudadbg::core {

struct TodaysKernel {
    DeviceFilePointer file;
    std::string symbol;  // A static one's differs from build to build.
    // Those of its file's kernels and variables, by the captured ones. Not those that are gone.
    std::map<std::string, std::string> symbols;
};

// Debug-builds it from today's source. Fails with a finding, as when its parameters have changed.
TodaysKernel build_todays_kernel(const SavedCapture& capture, const BuildRequest& request,
                                 const BuildListener& listener);

FatalError parameters_changed(std::string_view how);

}  // namespace pycudadbg::core
