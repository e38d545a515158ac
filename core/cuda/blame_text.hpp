// Blame as people read it. Each gives whole lines that are safe for a terminal, or nothing.
#pragma once

#include "core/cuda/blame.hpp"

namespace pycudadbg::core {

// "It wrote to 0x7f3a00205000, 4,096 bytes past the end of ..."
std::string describe_access(const Blame& blame, const TextStyle& style);

// Which launch of its line it was, its module, and its place in a graph.
std::string describe_launch(const Attribution& attribution, const TextStyle& style);

std::string describe_replay(const GraphPlace& place, const TextStyle& style);

std::string describe_arguments(const Blame& blame, const TextStyle& style);

// For a launch that is not proved.
std::string list_candidates(const Attribution& attribution, const TextStyle& style);

}  // namespace pycudadbg::core
