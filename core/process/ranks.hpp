// The numbers that torchrun, Open MPI, MPICH, Slurm and Lightning give the processes of a job.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/process/environment.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

inline constexpr int most_ranks = 1 << 20;

struct Rank {
    int number = 0;
    int count = 0;  // 0 if it is not known.
};

// A rank as a launcher has handed it out. All that process's descendants inherit it.
struct GivenRank {
    enum class Source { torchrun, rank_variable, open_mpi, pmi, slurm, local_rank, spawn };

    std::optional<Rank> rank;  // Nothing if it has only a place on its own machine, and that is not the first.
    Source source = Source::rank_variable;
    ProcessId receiver{};
};

// What the nearest launcher above the process has set, going by where the environment changes on the way down.
std::optional<GivenRank> given_rank(ProcessId pid);

// RANK and WORLD_SIZE.
std::optional<Rank> parse_rank(std::string_view number, std::string_view count);

ProcessId parent_of(ProcessId pid);

// "0-2, 4-63"
std::string describe_ranks(const std::set<int>& ranks);

// Fails with a finding.
std::set<int> parse_ranks(std::string_view text);

}  // namespace pycudadbg::core
