#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/process/environment.hpp"

namespace pycudadbg::core {

// 13 for "13.0", and 0 for what is not a version.
int major_of(std::string_view version);

// The first whose GPU core files say which instruction faulted.
inline constexpr int least_driver_for_fault_reports = 555;

struct Gpu {
    std::string name;
    int architecture = 0;  // As 90 for sm_90.
};

struct GpuDriver {
    std::string version{};  // Empty if there is no driver, or it does not answer.
    std::string problem{};  // What it said instead.
    std::vector<Gpu> gpus{};
    bool has_debugger_library = false;

    // The newest major version of CUDA that it runs.
    [[nodiscard]] int newest_cuda() const;
    // The newest PTX that it compiles, as 87 for 8.7. Nothing for a driver that is not known.
    [[nodiscard]] std::optional<int> newest_ptx() const;
};

// Asks nvidia-smi, so that a broken driver cannot take us down.
GpuDriver find_gpu_driver(const Environment& environment);

// By nvidia-smi, for the last second or less. False too if it does not say.
bool are_all_gpus_idle(const Environment& environment);

// From PATH, $CUDA_HOME or /usr/local/cuda.
std::optional<Path> find_cuda_program(const std::string& name, Environment environment);

// compute-sanitizer. Fails with a finding if it is not installed.
Path require_sanitizer(const Environment& environment);

}  // namespace pycudadbg::core
