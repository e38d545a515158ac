#pragma once

#include <string>

#include "core/process/memory.hpp"

namespace pycudadbg::core {

// A cubin, a fat binary or PTX, as a program gives it to the driver. Empty if it cannot be read, or is over 64 MiB.
std::string copy_device_image(const Memory& memory, Address start);

}  // namespace pycudadbg::core
