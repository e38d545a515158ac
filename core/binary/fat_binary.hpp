// What a .nv_fatbin section holds.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace pycudadbg::core {

enum class DeviceCode { none, optimized, debuggable };

// It is debuggable if any part of it was compiled with -G. This decompresses nothing.
DeviceCode classify_fat_binary(std::string_view section);

// What device code was compiled for. Architectures are as 90 for sm_90.
struct DeviceTarget {
    enum class Features { baseline, family, architecture };  // sm_100, sm_100f and sm_100a.

    bool is_ptx = false;
    int architecture = 0;
    Features features = Features::baseline;

    [[nodiscard]] bool runs_on(int gpu) const;
    [[nodiscard]] std::string name() const;                 // "sm_90a", "compute_90"
    auto operator<=>(const DeviceTarget&) const = default;  // NOLINT(*-bool-conversion): of the bool member
};

// Each is one compiled file, for all its architectures.
std::vector<std::string_view> split_fat_binary(std::string_view section);

// Of the container that starts with these bytes. 0 if none does.
std::uint64_t container_size(std::string_view start);

std::set<DeviceTarget> targets_in(std::string_view container);

struct DeviceImage {
    DeviceTarget target{};  // Of the entry that the GPU runs.
    std::string content{};  // Machine code of that architecture if there is any, and else PTX. Empty if none fits.
};

// With no GPU, the newest.
DeviceImage image_in(std::string_view container, int gpu);

struct DeviceSummary {
    // Compiled files that have device code.
    int with_debug_info = 0;  // -G
    int with_lines_only = 0;  // -lineinfo
    int with_neither = 0;

    std::vector<std::set<DeviceTarget>> targets{};  // For each of those files.
    int ptx_version = 0;                            // The newest, as 87 for 8.7.
};

DeviceSummary summarize_fat_binary(std::string_view section);

// Such as "sm_80", "sm_90a" and "compute_90".
std::vector<std::string> architecture_names(const DeviceSummary& device);

}  // namespace pycudadbg::core
