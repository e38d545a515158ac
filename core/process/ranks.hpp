// The numbers that torchrun, Open MPI, MPICH and Slurm give the processes of a job.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/process/environment.hpp"

namespace pycudadbg::core {

inline constexpr int most_ranks = 1 << 20;

struct Rank {
    int number = 0;
    int count = 0;     // 0 if it is not known.
    int launcher = 0;  // One that can start another is greater.
};

std::optional<Rank> describe_rank(const Environment& environment);
std::optional<int> rank_in(const Environment& environment);

// "0-2, 4-63"
std::string describe_ranks(const std::set<int>& ranks);

// Fails with a finding.
std::set<int> parse_ranks(std::string_view text);

}  // namespace pycudadbg::core
