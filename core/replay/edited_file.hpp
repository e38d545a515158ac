// Compiles one file's device code as the project's last debug build did, without the build system, which can take ten
// times as long. That build stays as it is.
#pragma once

#include "core/build/project_build.hpp"
#include "core/cuda/device_registry.hpp"

namespace pycudadbg::core {

// Whether some have changed, and all else is as it was, so that the next build would give the compiler the same
// options.
bool has_only_edited_sources(const DebugBuild& build, const BuildRequest& request);

// For a file of that build. Null if it reads something that the build generates or patches, or does not compile.
DeviceFilePointer compile_edited_file(const DeviceFile& file, int architecture, const DebugBuild& build,
                                      const BuildListener& listener);

}  // namespace pycudadbg::core
