// The names that cuda-gdb gives to GPU faults, which reports use too.
#pragma once

#include <string_view>

namespace pycudadbg::core {

inline constexpr std::string_view gpu_signal_prefix = "CUDA_EXCEPTION_";
inline constexpr std::string_view assert_signal = "CUDA_EXCEPTION_12";

// The hardware blames a whole warp. An assert, a trap and compute-sanitizer know the thread.
constexpr bool blames_whole_warp(std::string_view signal) {
    return signal.starts_with(gpu_signal_prefix) && signal != assert_signal;
}

}  // namespace pycudadbg::core
