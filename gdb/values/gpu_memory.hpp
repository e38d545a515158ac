#pragma once

#include <string>

#include "core/process/memory.hpp"
#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

// Whether the address is that of a GPU's memory, where the host would read zeros or nothing.
bool is_on_gpu(core::ProcessId pid, core::Address address);

// A GPU's memory, as cuda-gdb reads it. Any space but "global" needs the focus on a kernel.
class GpuMemory final : public core::Memory {
public:
    GpuMemory(MiClient& debugger, core::Path scratch_file, std::string space = "global")
        : debugger_(debugger), scratch_file_(std::move(scratch_file)), space_(std::move(space)) {}

    [[nodiscard]] bool read(core::Address from, std::span<std::byte> out) const override;

private:
    MiClient& debugger_;
    core::Path scratch_file_;
    std::string space_;
};

}  // namespace pycudadbg::gdb
