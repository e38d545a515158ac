// cuda-gdb's dialect of MI.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/binary/device_names.hpp"
#include "core/cuda/gpu_core.hpp"
#include "core/stack/stack.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/api/ids.hpp"
#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

// From a stop, or the reply to a change of focus. Nothing if the focus is on the host.
std::optional<GpuThread> gpu_thread_in(const MiValue& results);

// From what `info line` says: `Line 14 of "/p/scale.cu" starts at ...`. A fault's stop has only the file's name.
core::Path device_source_in(std::string_view line_info);
// From what `info symbol` says: the file into which cuda-gdb has copied that module, as the GPU has it.
core::Path module_file_in(std::string_view symbol_info);
// From the reply to -cuda-info-devices, as 90 for sm_90. 0 if there is none.
int architecture_in_focus(const MiValue& results);
// From a row of the reply to -cuda-info-kernels. The name is the short one.
core::KernelIdentity kernel_in_row(const MiValue& row);
// From the whole reply: cuda-gdb's number for the kernel that the thread is in.
std::optional<int> kernel_of(const GridThread& thread, const MiValue& results);
// From that reply, and what `info symbol` says of the kernel's outermost frame.
std::optional<core::KernelIdentity> kernel_in_focus(const MiValue& results, std::string_view symbol_info);

// Places for -break-insert. A kernel's name may be in any scope, as a copy of it has another for what is unnamed.
std::string source_line_for_mi(const std::string& spelling, int line);
std::string kernel_for_mi(std::string_view name);

// From what `info line *ADDRESS` says: how many there are from that address to the end of its line.
std::uint64_t instructions_left_in(std::string_view line_info, core::Address pc);

// From the reply to -stack-list-frames.
std::vector<core::Frame> kernel_frames(const MiValue& results);

// Reads it from a core with registers and code but no memory. It has no signal if this cuda-gdb cannot write one.
core::KernelFault dump_gpu_fault(MiClient& debugger, core::PrivateFolder& folder,
                                 const std::optional<core::GpuPlace>& thread);

// For a launch that wanted too many resources, if the user's kernels have -G.
std::optional<core::Finding> explain_lack_of_resources(const std::vector<core::LibraryPointer>& libraries,
                                                       const core::UserCode& user_code);

// If cuda-gdb said, as it attached, that it has the host alone.
std::optional<core::Finding> explain_refused_gpu(std::string_view words);

}  // namespace pycudadbg::gdb
