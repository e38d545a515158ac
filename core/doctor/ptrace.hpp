#pragma once

#include <optional>
#include <string_view>

#include "core/finding.hpp"
#include "core/ids.hpp"

namespace pycudadbg::core {

struct PtracePolicy {
    int yama_scope = 0;  // 0 also where the kernel has no Yama.
    bool has_capability = false;

    static PtracePolicy current();
};

// Why a debugger could not attach even to a child of ours that admits it.
std::optional<Finding> obstacle_to_launch(PtracePolicy policy);

// Why attaching to such a child has failed all the same.
Finding explain_refused_attach(ProcessId pid, std::string_view debugger_message);

}  // namespace pycudadbg::core
