// Which streams are being captured into graphs. Waiting for any stream would spoil a capture.
#pragma once

#include <cstdint>

namespace pycudadbg::runtime {

inline constexpr std::uint64_t legacy_stream = 1;
inline constexpr std::uint64_t per_thread_stream = 2;

// The per-thread handle is another stream on each thread. This tells them apart.
std::uint64_t stream_identity(std::uint64_t stream);
inline std::uint64_t stream_handle(std::uint64_t identity) {
    return identity % 4 == per_thread_stream ? per_thread_stream : identity;
}

void note_capture(std::uint64_t stream);
void forget_capture(std::uint64_t stream);
void forget_capture_if_ended(std::uint64_t stream);

// Of those that we saw begin.
bool is_any_capture_under_way();

// It asks the driver, and so knows of streams that have only joined a capture.
bool is_capturing(std::uint64_t stream);

}  // namespace pycudadbg::runtime
