#include "gdb/values/gpu_memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/process/proc.hpp"

namespace pycudadbg::gdb {

// The driver reserves the GPU's addresses with no access, and maps managed memory from a device file.
bool is_on_gpu(core::ProcessId pid, core::Address address) {
    return core::uses_gpu(pid) && std::ranges::any_of(core::read_mappings(pid), [&](const core::Mapping& mapping) {
               return mapping.range.contains(address) && (!mapping.readable || mapping.name == "/dev/nvidia-uvm");
           });
}

// MI's own command for reading memory knows only the host's.
bool GpuMemory::read(core::Address from, std::span<std::byte> out) const {
    if (out.empty()) return true;
    debugger_.use_gpu();
    const Reply reply = debugger_.try_console(
        fmt::format("with max-value-size unlimited -- dump binary value {} *(@{} unsigned char*){:#x}@{}",
                    scratch_file_.string(), space_, from.value, out.size()));
    const auto bytes = reply.error ? std::nullopt : core::read_file(scratch_file_);
    if (!bytes || bytes->size() != out.size()) return false;
    std::memcpy(out.data(), bytes->data(), out.size());
    return true;
}

}  // namespace pycudadbg::gdb
