// Counting launches for `capture`, and lending the driver to the launcher at the one that is wanted.
#pragma once

#include "runtime/cuda/overrides.hpp"

namespace pycudadbg::runtime {

inline bool is_choosing(const call_log::CallLog& log) {
    return log.settings.choice.is_given() && !log.choosing.is_over;
}

// Then allocations are logged without their stacks. What a launch uses was mostly made at the start, or just before it.
inline bool is_far_from_chosen_launch(const call_log::CallLog& log) {
    constexpr std::uint64_t near = 256;  // In matches.
    const std::uint64_t hit = log.settings.choice.hit;
    if (hit == 0) return false;
    const std::uint64_t matches = log.choosing.matches.load(std::memory_order_relaxed);
    return matches >= hit || (matches > near && hit - matches > near);
}

// For a launch or a wait. Then it need not be logged, which is most of what it would cost.
bool is_nothing_to_capture(const EntryPoint& entry, const Arguments& arguments, const call_log::CallLog& log);

// Makes the call of a launch or a replay.
Outcome call_and_count(const EntryPoint& entry, const Arguments& arguments, const call_log::Launch& launch,
                       call_log::CallLog& log);

// For a call that has made, changed or destroyed an executable graph.
void follow_matches_in_graph(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log);

// Before any call. While a launch is being saved, nothing else may change the GPU's memory.
void wait_while_work_is_held(Role role, const call_log::CallLog& log);

}  // namespace pycudadbg::runtime
