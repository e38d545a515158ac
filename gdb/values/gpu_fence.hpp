#pragma once

#include <functional>
#include <vector>

#include "core/binary/library.hpp"
#include "gdb/values/gpu_memory.hpp"

namespace pycudadbg::gdb {

// On the host, the GPU's memory is a range of addresses with no access, which a debugger reads as zeros. While the
// fence is up, the debugger fails there instead. What it wanted can then be copied from the GPU to the same addresses
// on the host, where the program cannot see it, and so any expression or command gets the true values.
class GpuFence {
public:
    GpuFence(MiClient& debugger, const core::Libraries& libraries, core::ProcessId pid, core::Path scratch_file)
        : debugger_(debugger), libraries_(libraries), pid_(pid), gpu_(debugger, std::move(scratch_file)) {}

    // Whether the process can have GPU memory.
    [[nodiscard]] bool is_needed() const;

    // For work in a host frame, which must not leave the program running. Calls may nest.
    void while_up(const std::function<void()>& work);

    // Asks again for as long as the answer fails at the fence, and more can be copied. Asking must have no side
    // effects.
    Reply with_gpu_values(const std::function<Reply()>& ask);

    // A console command of the user's that evaluates `expression`. Throws core::RequestError.
    Reply console_for_user(std::string_view command, std::string_view expression);

private:
    [[nodiscard]] std::string remedy_for(std::string_view error) const;
    void raise();
    void lower();
    [[nodiscard]] std::vector<core::Address> failures_in(std::string_view text) const;
    void copy_around(core::Address address);
    void allow(core::AddressRange range);

    MiClient& debugger_;
    const core::Libraries& libraries_;
    core::ProcessId pid_;
    GpuMemory gpu_;
    std::vector<core::AddressRange> fenced_;
    std::vector<core::AddressRange> copied_;
};

}  // namespace pycudadbg::gdb
