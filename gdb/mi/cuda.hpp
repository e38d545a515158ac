// cuda-gdb's dialect of MI.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/binary/device_names.hpp"
#include "core/cuda/attribution.hpp"
#include "core/stack/stack.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/mi/syntax.hpp"

namespace pycudadbg::gdb {

struct GpuThread {
    int kernel = 0;
    core::GpuIndex block{};
    core::GpuIndex thread{};

    bool operator==(const GpuThread&) const = default;
};

// From a stop, or the reply to a change of focus. Nothing if the focus is on the host.
std::optional<GpuThread> gpu_thread_in(const MiValue& results);

// As the `cuda` command takes it.
std::string coordinates(const GpuThread& thread);

bool is_gpu_fault(const MiValue& stop);

// Where a fault really was, from its stop and what `info line` says of that address.
std::optional<core::Frame> faulting_frame(const MiValue& stop, std::string_view line_info);

// From the reply to -cuda-info-kernels, and what `info symbol` says of the kernel's outermost frame.
std::optional<core::KernelIdentity> kernel_in_focus(const MiValue& results, std::string_view symbol_info);

// From the reply to -stack-list-frames.
std::vector<core::Frame> kernel_frames(const MiValue& results);

// For a launch that wanted too many resources, if the user's kernels have -G.
std::optional<core::Finding> explain_lack_of_resources(const std::vector<core::LibraryPointer>& libraries,
                                                       const core::UserCode& user_code);

// If cuda-gdb said, as it attached, that it has the host alone.
std::optional<core::Finding> explain_refused_gpu(std::string_view words);

}  // namespace pycudadbg::gdb
