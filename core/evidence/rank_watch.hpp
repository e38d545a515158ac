#pragma once

#include <limits>
#include <map>

#include "core/ids.hpp"
#include "core/process/ranks.hpp"

namespace pycudadbg::core {

// Tells the Python processes that are ranks from those that only inherit a rank's variables, or start ranks themselves.
class RankWatch {
public:
    // As a Python starts. Says whether it is a rank.
    bool meet(ProcessId pid);

    [[nodiscard]] bool is_rank(ProcessId pid) const { return ranks_.contains(pid); }
    [[nodiscard]] std::vector<ProcessId> ranks() const;

    // The rank that the process is or works for.
    [[nodiscard]] std::optional<Rank> rank_of(ProcessId pid) const;

private:
    std::map<ProcessId, Rank> ranks_;
    int nearest_launcher_ = std::numeric_limits<int>::max();
};

}  // namespace pycudadbg::core
