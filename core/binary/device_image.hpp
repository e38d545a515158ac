#pragma once

#include <string>

#include "core/process/memory.hpp"

namespace pycudadbg::core {

inline constexpr std::uint64_t largest_device_image = 256U << 20U;

// Of what a program gives the driver, which may only point to it.
Address start_of_device_image(const Memory& memory, Address given);

// A cubin, a fat binary or PTX, as a program gives it to the driver. Empty if it cannot be read, or is too large.
std::string copy_device_image(const Memory& memory, Address start);

}  // namespace pycudadbg::core
