#include "core/evidence/rank_watch.hpp"

#include "core/process/proc.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {

bool RankWatch::meet(ProcessId pid) {
    const auto rank = rank_of(pid);
    if (!rank) return false;
    // Under srun, torchrun has a rank of Slurm's until its own ranks start.
    if (std::exchange(nearest_launcher_, rank->launcher) > rank->launcher) ranks_.clear();
    for (ProcessId ancestor = pid; number(ancestor) > 1;) {
        ancestor = ProcessId{parse_number<int>(status_field(ancestor, "PPid")).value_or(0)};
        if (is_rank(ancestor) && ranks_.at(ancestor).number == rank->number) return false;
    }
    ranks_[pid] = *rank;
    return true;
}

std::vector<ProcessId> RankWatch::ranks() const {
    std::vector<ProcessId> pids;
    pids.reserve(ranks_.size());
    for (const auto& entry : ranks_) pids.push_back(entry.first);
    return pids;
}

std::optional<Rank> RankWatch::rank_of(ProcessId pid) const {
    if (is_rank(pid)) return ranks_.at(pid);
    const auto rank = describe_rank(environment_of(pid));
    return rank && rank->launcher <= nearest_launcher_ ? rank : std::nullopt;
}

}  // namespace pycudadbg::core
