// What a .nv_fatbin section holds.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace pycudadbg::core {

enum class DeviceCode { none, optimized, debuggable };

// It is debuggable if any part of it was compiled with -G. This decompresses nothing.
DeviceCode classify_fat_binary(std::string_view section);

struct DeviceSummary {
    // Compiled files that have device code.
    int with_debug_info = 0;  // -G
    int with_lines_only = 0;  // -lineinfo
    int with_neither = 0;

    // As 90 for sm_90.
    std::set<int> machine_code{};
    std::set<int> ptx{};
};

DeviceSummary summarize_fat_binary(std::string_view section);

// Such as "sm_80" and "compute_90".
std::vector<std::string> architecture_names(const DeviceSummary& device);

}  // namespace pycudadbg::core
