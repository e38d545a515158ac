// cuda-gdb's dialect of MI.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/stack/stack.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/mi.hpp"

namespace pycudadbg::gdb {

struct GpuThread {
    using Index = std::array<int, 3>;

    int kernel = 0;
    Index block{};
    Index thread{};

    bool operator==(const GpuThread&) const = default;
};

// From a stop, or the reply to a change of focus. Nothing if the focus is on the host.
std::optional<GpuThread> gpu_thread_in(const MiValue& results);

// As the `cuda` command takes it.
std::string coordinates(const GpuThread& thread);

bool is_gpu_fault(const MiValue& stop);

// Where a fault really was, from its stop and what `info line` says of that address.
std::optional<core::Frame> faulting_frame(const MiValue& stop, std::string_view line_info);

// From the reply to -stack-list-frames.
std::vector<core::Frame> kernel_frames(const MiValue& results);

// nvcc writes a path into a kernel's line table with its C escapes, and then takes the last
// backslash of the file's name for a separator: 核.cu becomes \346\240/270.cu.
std::string device_spelling(const core::Path& path);
core::Path from_device_spelling(std::string_view spelling);

// If this is cuda-gdb's warning of a launch that wanted too many resources, and the user's kernels have -G.
std::optional<core::Finding> explain_failed_launch(std::string_view warning,
                                                   const std::vector<core::LibraryPointer>& libraries,
                                                   const core::UserCode& user_code);

// If cuda-gdb said, as it attached, that it has the host alone.
std::optional<core::Finding> explain_refused_gpu(std::string_view words);

bool is_cuda_source(const core::Path& file);

}  // namespace pycudadbg::gdb
