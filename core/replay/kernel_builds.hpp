// The ways in which device code is debug-built from today's source.
#pragma once

#include "core/build/project_build.hpp"
#include "core/cuda/device_registry.hpp"
#include "core/replay/captured_launch.hpp"

namespace pycudadbg::core {

using DeviceFiles = std::vector<DeviceFilePointer>;

// `cause` completes "the kernel cannot be built again: ...".
FatalError cannot_rebuild(std::string_view cause, std::string remedy);

DeviceFiles device_files_of(const DebugBuild& build);

// All that is built with the launch's library, in the way that this was. Fails with a finding.
DeviceFiles build_device_files(const CapturedLaunch& launch, const BuildRequest& request,
                               const BuildListener& listener);

}  // namespace pycudadbg::core
