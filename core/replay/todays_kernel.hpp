// For `replay --build` of a kernel that nvcc compiled.
#pragma once

#include "core/binary/library.hpp"
#include "core/build/project_build.hpp"
#include "core/replay/capture_folder.hpp"

namespace pycudadbg::core {

struct TodaysKernel {
    std::shared_ptr<const ElfFile> library;
    std::string_view container;                    // In that.
    std::string symbol;                            // A static one's differs from build to build.
    std::map<std::string, std::string> variables;  // Their symbols, by the captured ones. Not those that are gone.
};

// Debug-builds its library as that was built, and finds it there. Fails with a finding, as when its parameters have
// changed.
TodaysKernel build_todays_kernel(const SavedCapture& capture, const BuildRequest& request, const BuildListener& listener);

// `cause` completes "the kernel cannot be built again: ...".
FatalError cannot_rebuild(std::string_view cause, std::string remedy);
FatalError parameters_changed(std::string_view how);

}  // namespace pycudadbg::core
