#include "core/process/ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Source = GivenRank::Source;

struct RankVariables {
    Source source;
    const char* rank;
    const char* count;
    const char* place_on_machine = "";
};

// Where several appear at once, the innermost launcher's is first: srun can start mpirun, and either torchrun.
constexpr auto rank_variables = std::to_array<RankVariables>(
    {{Source::rank_variable, "RANK", "WORLD_SIZE"},
     {Source::open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
     {Source::pmi, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
     {Source::slurm, "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"}});

std::optional<int> rank_number(std::string_view text) {
    const auto number = parse_number<int>(trim(text));
    return number >= 0 && number <= most_ranks ? number : std::nullopt;
}

// sbatch sets SLURM_PROCID to 0 for the script itself. Only srun makes a step, whose tasks are ranks.
bool is_batch_script(const Environment& environment, const Rank& rank) {
    return rank.number == 0 && !environment.has("SLURM_STEP_ID") &&
           (environment.has("SLURM_JOB_ID") || rank.count <= 1);
}

// One process on the way down to the one in question.
struct Handover {
    ProcessId receiver{};
    Environment given;
    Environment inherited;

    [[nodiscard]] bool sets(const char* name) const {
        return given.has(name) && given.get(name) != inherited.get(name);
    }
};

std::optional<Rank> rank_by(const RankVariables& names, const Environment& environment) {
    const auto rank = parse_rank(environment.get(names.rank), environment.get(names.count));
    return rank && names.source == Source::slurm && is_batch_script(environment, *rank) ? std::nullopt : rank;
}

std::optional<GivenRank> global_rank(const Handover& step, const Environment& own) {
    for (const RankVariables& names : rank_variables) {
        const auto rank = rank_by(names, own);
        if (!rank) continue;
        // A launcher's number for a worker may be the one that it has inherited itself, so other signs count too.
        if (names.source == Source::rank_variable) {
            if (step.sets("TORCHELASTIC_RUN_ID")) return GivenRank{rank, Source::torchrun, step.receiver};
            if (step.sets("LOCAL_RANK") && own.get("LOCAL_RANK") == "0")
                return GivenRank{rank, names.source, step.receiver};
        }
        if (step.sets(names.rank) || (names.source == Source::slurm && step.sets("SLURM_STEP_ID")))
            return GivenRank{rank, names.source, step.receiver};
    }
    return std::nullopt;
}

std::optional<GivenRank> local_rank(const Handover& step, const Environment& own) {
    const auto rank = parse_rank(own.get("LOCAL_RANK"), own.get("WORLD_SIZE"));
    const bool is_copy = std::ranges::any_of(rank_variables, [&](const RankVariables& names) {
        return rank_by(names, own).value_or(Rank{}).count > 1 &&
               own.get(names.place_on_machine) == own.get("LOCAL_RANK");
    });
    if (!rank || is_copy || !step.sets("LOCAL_RANK")) return std::nullopt;
    const bool is_on_first_machine = rank_number(own.get("NODE_RANK")).value_or(0) == 0;
    return GivenRank{is_on_first_machine ? rank : std::nullopt, Source::local_rank, step.receiver};
}

}  // namespace

std::optional<Rank> parse_rank(std::string_view number, std::string_view count) {
    const auto parsed = rank_number(number);
    return parsed ? std::optional(Rank{*parsed, rank_number(count).value_or(0)}) : std::nullopt;
}

ProcessId parent_of(ProcessId pid) {
    const int parent = parse_number<int>(status_field(pid, "PPid")).value_or(0);
    return parent > 0 ? ProcessId{parent} : no_process;
}

std::optional<GivenRank> given_rank(ProcessId pid) {
    const Environment own = environment_of(pid);
    if (own.only({"*RANK", "SLURM_PROCID"}).assignments().empty()) return std::nullopt;
    std::optional<GivenRank> from_wrapper;
    for (Handover step{pid, own, {}}; step.receiver != no_process;) {
        const ProcessId parent = parent_of(step.receiver);
        step.inherited = environment_of(parent);
        if (auto global = global_rank(step, own)) return global;
        // A shell script only copies LOCAL_RANK from what srun or mpirun has set, beside the real rank.
        const auto local = local_rank(step, own);
        if (local && is_python(parent)) return local;
        if (!from_wrapper) from_wrapper = local;
        step = {parent, std::move(step.inherited), {}};
    }
    return from_wrapper;
}

std::string describe_ranks(const std::set<int>& ranks) {
    std::vector<std::string> runs;
    for (auto first = ranks.begin(); first != ranks.end();) {
        const auto gap = std::adjacent_find(first, ranks.end(), [](int one, int next) { return next != one + 1; });
        const int last = gap == ranks.end() ? *ranks.rbegin() : *gap;
        runs.push_back(last == *first ? std::to_string(last) : fmt::format("{}-{}", *first, last));
        first = ranks.upper_bound(last);
    }
    return join(runs, ", ");
}

std::set<int> parse_ranks(std::string_view text) {
    std::set<int> ranks;
    for (const std::string_view part : split(text, ',')) {
        const auto dash = part.find('-');
        const auto first = rank_number(part.substr(0, dash));
        const auto last = dash == std::string_view::npos ? first : rank_number(part.substr(dash + 1));
        if (!first || last < first)
            throw FatalError(error("usage.invalid", fmt::format("`{}` is not a list of ranks", text),
                                   "write numbers and ranges, such as 0,3 or 0-3"));
        for (int rank = *first; rank <= *last; ++rank) ranks.insert(rank);
    }
    return ranks;
}

}  // namespace pycudadbg::core
