// Finds where two runs meet again, once the operations of a lane have parted.
#pragma once

#include "core/numbers/recorded_run.hpp"

namespace pycudadbg::core {

// How many operations of each run come before the place from which the two go on alike.
using Meeting = std::array<std::size_t, 2>;

// By names and shapes. It is here, if the next two look alike.
std::optional<Meeting> nearest_meeting(RunPair& runs, const Lane& lane);

// What one run has added may look like what comes next, so this goes by the results too.
std::optional<Meeting> likeliest_meeting(RunPair& runs, const Lane& lane);

}  // namespace pycudadbg::core
