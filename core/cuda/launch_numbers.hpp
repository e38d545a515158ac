// Which launch of its line a launch was.
#pragma once

#include "core/cuda/running_launches.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

// Counted from 1 among the launches of its kernel whose innermost line of the user's is the same, or for a graph's
// kernel among those of its graph. Nothing if the record cannot tell.
std::optional<std::uint64_t> number_of(const RunningLaunch& launch, const CallLogReader& log,
                                       const UserCode& user_code);

}  // namespace pycudadbg::core
