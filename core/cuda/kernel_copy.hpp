// Ties a module that was compiled with conditions to its original. See runtime/shared/kernel_copy.hpp.
#pragma once

#include "core/cuda/condition_compiler.hpp"

namespace pycudadbg::core {

struct KernelCopy {
    std::string file;               // Its content, for the interposer.
    DeviceModule::Kernels kernels;  // Those of the original that test a condition.
};

// The conditions get the traps from `first_trap` on. Throws CannotCompile if the copy could not stand in for the
// original.
KernelCopy link_copy(const std::string& cubin, const DeviceModule& original,
                     const std::vector<KernelCondition>& conditions, std::size_t first_trap);

// For a module that has its conditions already, each with one of these variables.
KernelCopy link_in_place(const DeviceModule& module, const std::vector<std::string>& variables, std::size_t first_trap);

}  // namespace pycudadbg::core
