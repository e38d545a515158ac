#pragma once

#include <set>
#include <string>
#include <string_view>

#include "gdb/mi/warnings.hpp"
#include "gdb/symbols/thread_locals.hpp"
#include "gdb/values/gpu_fence.hpp"

namespace pycudadbg::gdb {

// Tests the conditions of host breakpoints that the debugger would get wrong: it cannot find a thread-local variable
// or Cython's, cannot call a tensor's methods, and reads the GPU's memory as zeros. It leaves the rest to the debugger,
// which needs no stop for them.
class Conditions {
public:
    Conditions(MiClient& debugger, const Symbols& symbols, const core::Libraries& libraries,
               const core::DebugTarget& target, GpuFence& fence, Warnings& warnings)
        : debugger_(debugger),
          libraries_(libraries),
          target_(target),
          fence_(fence),
          warnings_(warnings),
          thread_locals_(debugger, symbols, libraries, target) {}

    struct Verdict {
        bool stops = true;
        bool is_ours = true;  // It has what we must resolve, or a reference that may lead to the GPU.
        std::string error{};
    };

    // In the frame that the debugger has selected. One that cannot be tested stops the program.
    Verdict test(const std::string& condition, const core::Path& source);

    // What its names mean is known only at a hit, so until then this stands in for a verdict's `is_ours`.
    [[nodiscard]] bool may_be_ours(std::string_view condition, const std::set<core::Address>& places) const;

    [[nodiscard]] bool may_point_to_gpu(std::string_view condition) const;

private:
    std::string resolve(const std::string& condition, const core::Path& source);
    bool names_reference(std::string_view condition);
    bool is_true(const std::string& resolved, std::string_view condition);

    MiClient& debugger_;
    const core::Libraries& libraries_;
    const core::DebugTarget& target_;
    GpuFence& fence_;
    Warnings& warnings_;
    ThreadLocals thread_locals_;
};

}  // namespace pycudadbg::gdb
