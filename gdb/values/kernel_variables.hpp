// The variables of the selected frame, in a kernel that is written in Python.
#pragma once

#include "core/jit/kernel_expression.hpp"
#include "gdb/stack/selection.hpp"
#include "gdb/values/kernel_value.hpp"

namespace pycudadbg::gdb {

bool is_in_python_kernel(const core::Frame& frame);

struct KernelVariable {
    std::string name;
    bool is_argument = false;
    // Nothing if the debugger has it as it should be shown. It is read only when it is asked for.
    std::function<std::optional<KernelValue>()> read;
    std::string debuggers_name{};  // Empty if the debugger has none for that value.
};

struct KernelVariables {
    std::vector<KernelVariable> all;
    core::Rounding rounding = core::Rounding::down;
    bool is_optimized = false;  // Then it has only what the launch tells.
};

// The debugger must have the frame selected. `local` is that thread's local memory, and must outlive the result.
KernelVariables kernel_variables(MiClient& debugger, const View& view, Stacks& stacks, const core::Memory& local);

}  // namespace pycudadbg::gdb
