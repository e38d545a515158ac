// Which of the recorded launches may be on the GPU.
#pragma once

#include "core/cuda/call_log_reader.hpp"

namespace pycudadbg::core {

inline constexpr std::uint64_t for_ever = ~std::uint64_t{0};

// What the record may be believed in, of the moment at which the GPU stopped.
struct GpuStop {
    std::uint64_t waits_prove_until_ns = for_ever;  // Since 1970. A wait that ended later clears no launch.
    bool may_have_gone_on = false;                  // Then its marks say only what had not begun.
    std::vector<std::uint64_t> marks{};             // As they were. If there are none, they are read now.
};

std::vector<std::uint64_t> read_marks(const call_log::CallLog& log);

struct RecordedLaunch : call_log::Launch {
    // Nothing if it has left the ring. Then it stands for all that were made alike, and only those fields hold.
    std::optional<std::uint64_t> sequence{};
};

// A launch, or a graph's kernel with the replays that it may be running in.
struct RunningLaunch : RecordedLaunch {
    std::optional<call_log::GraphNode> node{};
    std::shared_ptr<const std::vector<RecordedLaunch>> replays{};
};

// Oldest first. A replay stands for itself if its graph has kernels that are not known, and then every captured launch
// is listed too.
std::vector<RunningLaunch> running_launches(call_log::CallLog& log, const GpuStop& stop);

}  // namespace pycudadbg::core
