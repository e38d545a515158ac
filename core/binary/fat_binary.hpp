#pragma once

#include <string_view>

namespace pycudadbg::core {

enum class DeviceCode { none, optimized, debuggable };

// What a .nv_fatbin section holds. It is debuggable if any part of it was compiled with -G.
DeviceCode classify_fat_binary(std::string_view section);

}  // namespace pycudadbg::core
