#pragma once

#include "core/binary/device_names.hpp"
#include "core/cuda/attribution.hpp"
#include "core/cuda/faulted_warp.hpp"

namespace pycudadbg::core {

struct GpuPlace {
    GpuIndex block{};
    GpuIndex thread{};
    bool operator==(const GpuPlace&) const = default;
};

// What a GPU core file or compute-sanitizer says.
struct KernelFault {
    std::string signal;  // "CUDA_EXCEPTION_14". It may be empty.
    std::string detail;  // "Warp Illegal Address"
    std::optional<KernelIdentity> kernel{};
    std::optional<GpuPlace> place{};
    Stack stack{};
    GpuStop stop{};
    FaultedWarp warp{};
};

// Its table of contents is written last.
bool is_whole_gpu_core(const Path& path);

// The fault in a GPU core file. It has no place, and its kernel no dimensions, if the thread had ended by the time
// that the GPU stopped; cuda-gdb crashes on such a file. Where many warps have faulted, it is that of the given thread,
// or else the first. Fails with a finding.
KernelFault read_gpu_core(const Path& path, const std::optional<GpuPlace>& thread = std::nullopt);

}  // namespace pycudadbg::core
