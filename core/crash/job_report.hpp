// What the ranks of one job have left, as one account.
#pragma once

#include <set>

#include "core/crash/incident.hpp"

namespace pycudadbg::core {

// Ranks that met the same fate at the same place.
struct RankGroup {
    const Incident* first = nullptr;
    std::set<int> ranks;
};

struct JobReport {
    const Incident* first_failure = nullptr;  // Null if all that left anything had hung or were ended from outside.
    std::vector<RankGroup> groups;            // The first failure's, and then the smallest first.
    std::set<int> silent_ranks;
    bool spans_hosts = false;
    std::optional<int> odd_rank{};  // Of a job that hangs, the only one that is alone where it is.
};

// It comes ahead of their own reports.
struct RanksCompared {
    const JobReport& report;
};

// Takes out those of earlier runs, and gives their number.
std::size_t keep_latest_run(std::vector<Incident>& incidents);

// Of one run, earliest first. It points into them. Only those that have a rank count, and of each rank one.
JobReport fold_ranks(const std::vector<Incident>& incidents);

}  // namespace pycudadbg::core
