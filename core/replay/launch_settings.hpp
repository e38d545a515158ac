#pragma once

#include "core/replay/captured_launch.hpp"
#include "core/replay/lent_driver.hpp"

namespace pycudadbg::core {

// The chosen launch's dimensions, attributes and arguments, and its GPU's architecture and limits. `function` is its
// CUfunction. Fails with a finding.
CapturedLaunch read_launch_settings(std::string kernel, LentDriver::Handle function, LentDriver& driver,
                                    const Memory& program);

}  // namespace pycudadbg::core
