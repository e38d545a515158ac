#include "core/crash/job_report.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// A rank hears of another's end at once, and may well record that before the other's own end is recorded.
bool is_consequence(const Incident& incident) {
    static constexpr auto signs =
        std::to_array<std::string_view>({"closed by peer", "reset by peer", "Broken pipe", "Timed out", "timed out",
                                         "Read error", "Connection closed", "Connection reset", "DistBackendError",
                                         "DistNetworkError", "DistStoreError", "NCCL error", "remote process exited"});
    return incident.kind == Incident::Kind::exception && contains_any(incident.detail, signs);
}

// Lower is likelier to be the cause.
int remoteness(const Incident& incident) {
    if (incident.kind == Incident::Kind::hang) return 2;
    if (incident.kind == Incident::Kind::terminated) return 3;
    return is_consequence(incident) ? 1 : 0;
}

// An exception's message may name its rank or its peer.
std::string fate_of(const Incident& incident) {
    const std::string kind = incident.kind == Incident::Kind::exception
                                 ? incident.detail.substr(0, incident.detail.find(':'))
                             : incident.kind == Incident::Kind::exit ? incident.detail
                                                                     : incident.signal;
    std::set<std::string> kernels;
    for (const RunningKernel& kernel : incident.running_kernels.value_or(std::vector<RunningKernel>{})) {
        const Candidate* launch = kernel.launch.proved();
        kernels.insert(kernel.identity.name + (launch == nullptr ? "" : path_in_users_terms(launch->stack)));
    }
    // The host runs ahead of a stuck kernel, by more in one rank than in another.
    return std::to_string(remoteness(incident)) + kind + '\n' +
           (kernels.empty() ? path_in_users_terms(incident.stack) : join(kernels, "\n"));
}

}  // namespace

std::size_t keep_latest_run(std::vector<Incident>& incidents) {
    // Ranks do not know of each other. But a run in which a rank was started again is over.
    std::map<std::optional<int>, std::int64_t> latest_starts;
    for (const Incident& each : incidents)
        latest_starts[each.process.rank] = std::max(latest_starts[each.process.rank], each.run_start_ns);
    const auto newest = std::ranges::max_element(incidents, {}, &Incident::run_start_ns);
    if (newest == incidents.end()) return 0;
    const std::int64_t latest_start = newest->run_start_ns;
    std::int64_t last_end = newest->process.rank ? 0 : newest->run_start_ns;
    for (const Incident& each : incidents) {
        if (each.run_start_ns < latest_starts[each.process.rank] && each.time_ns < latest_starts[each.process.rank])
            last_end = std::max(last_end, each.time_ns);
    }
    return std::erase_if(incidents,
                         [&](const Incident& each) { return each.run_start_ns < std::min(last_end, latest_start); });
}

JobReport fold_ranks(const std::vector<Incident>& incidents) {
    std::map<int, const Incident*> by_rank;
    std::set<std::string> hosts;
    int count = 0;
    for (const Incident& each : incidents) {
        if (!each.process.rank) continue;
        const Incident*& kept = by_rank[*each.process.rank];
        if (kept == nullptr || (remoteness(each) == 0 && remoteness(*kept) > 0)) kept = &each;
        count = std::max({count, each.rank_count, *each.process.rank + 1});
        hosts.insert(each.host);
    }
    JobReport report{.groups = {}, .silent_ranks = {}, .spans_hosts = hosts.size() > 1};
    for (int rank = 0; rank < count; ++rank) {
        if (!by_rank.contains(rank)) report.silent_ranks.insert(rank);
    }
    const auto order = [](const Incident* incident) { return std::pair(remoteness(*incident), incident->time_ns); };
    std::map<std::string, RankGroup> groups;
    for (const auto& [rank, incident] : by_rank) {
        RankGroup& group = groups[fate_of(*incident)];
        if (group.first == nullptr || order(incident) < order(group.first)) group.first = incident;
        group.ranks.insert(rank);
        if (remoteness(*incident) == 0 &&
            (report.first_failure == nullptr || order(incident) < order(report.first_failure)))
            report.first_failure = incident;
    }
    for (auto& group : groups) report.groups.push_back(std::move(group.second));
    std::ranges::sort(report.groups, {}, [&](const RankGroup& group) {
        return std::tuple(group.first != report.first_failure, group.ranks.size(), *group.ranks.begin());
    });
    const auto& sorted = report.groups;
    if (report.first_failure == nullptr && sorted.size() > 1 && sorted[0].ranks.size() == 1 &&
        sorted[1].ranks.size() > 1)
        report.odd_rank = *sorted[0].ranks.begin();
    return report;
}

}  // namespace pycudadbg::core
