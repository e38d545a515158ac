// The names that cuda-gdb gives to GPU faults, which reports use too.
#pragma once

#include <string_view>

namespace pycudadbg::core {

inline constexpr std::string_view gpu_signal_prefix = "CUDA_EXCEPTION_";
inline constexpr std::string_view misaligned_address_signal = "CUDA_EXCEPTION_6";
inline constexpr std::string_view assert_signal = "CUDA_EXCEPTION_12";
inline constexpr std::string_view illegal_address_signal = "CUDA_EXCEPTION_14";

constexpr bool is_about_address(std::string_view signal) {
    return signal == misaligned_address_signal || signal == illegal_address_signal;
}

// The hardware blames a whole warp. An assert, a trap and compute-sanitizer know the thread.
constexpr bool blames_whole_warp(std::string_view signal) {
    return signal.starts_with(gpu_signal_prefix) && signal != assert_signal;
}

}  // namespace pycudadbg::core
