// Loads the copies of kernels that have conditions compiled in. A copy uses its original's variables.
#pragma once

#include <cstdint>

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {

struct LoadedCopy;

struct KernelCopy {
    std::uint64_t original = 0;  // These two are CUfunctions.
    std::uint64_t function = 0;
    const LoadedCopy* module = nullptr;

    // Gives it the original's attributes. Returns the driver's result.
    [[nodiscard]] int take_attributes() const;
    // Queues the copying of the original's __constant__ variables, which lie in a bank that only its module can see.
    [[nodiscard]] int take_constants(std::uint64_t stream) const;
    [[nodiscard]] bool has_constants() const;
    [[nodiscard]] bool can_have_block_of(std::uint64_t threads) const;
};

// The CUfunction for a kernel's handle of either kind, in the current context. That loads its code.
std::uint64_t function_of(std::uint64_t kernel);

// Returns the driver's result.
int load_copy(std::uint32_t number, std::uint64_t kernel, call_log::CallLog& log, KernelCopy& copy);

}  // namespace pycudadbg::runtime
