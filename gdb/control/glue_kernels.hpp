#pragma once

#include <map>

#include "core/binary/library.hpp"
#include "core/cuda/attribution.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/api/breakpoints.hpp"

namespace pycudadbg::gdb {

// Knows kernels such as PyTorch's from the user's, and when their launches need not block.
class GlueKernels {
public:
    GlueKernels(const core::Libraries& libraries, const core::UserCode& user_code, const Breakpoints& breakpoints,
                const std::unique_ptr<core::CallLogReader>& call_log)
        : libraries_(libraries), user_code_(user_code), breakpoints_(breakpoints), call_log_(call_log) {}

    bool are_launched_from(core::Address code);

    // cuda-gdb stops the GPU with the host, so at a stop in C++ a tensor has its values only if every launch has
    // blocked.
    void choose_launches_to_block(bool is_stepping) const;

private:
    const core::Libraries& libraries_;
    const core::UserCode& user_code_;
    const Breakpoints& breakpoints_;
    const std::unique_ptr<core::CallLogReader>& call_log_;  // Null until the process uses CUDA.
    std::map<core::LibraryPointer, bool> verdicts_;
};

}  // namespace pycudadbg::gdb
