#include "core/process/ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

struct RankVariables {
    const char* rank;
    const char* count;
};

// The innermost launcher first: srun can start mpirun, and either can start torchrun.
constexpr auto rank_variables = std::to_array<RankVariables>({{"RANK", "WORLD_SIZE"},
                                                              {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                              {"PMI_RANK", "PMI_SIZE"},
                                                              {"SLURM_PROCID", "SLURM_NTASKS"}});

std::optional<int> rank_number(std::string_view text) {
    const auto number = parse_number<int>(trim(text));
    return number >= 0 && number <= most_ranks ? number : std::nullopt;
}

}  // namespace

std::optional<Rank> describe_rank(const Environment& environment) {
    for (int launcher = 0; const RankVariables& names : rank_variables) {
        if (const auto number = rank_number(environment.get(names.rank)))
            return Rank{*number, rank_number(environment.get(names.count)).value_or(0), launcher};
        ++launcher;
    }
    return std::nullopt;
}

std::optional<int> rank_in(const Environment& environment) {
    const auto rank = describe_rank(environment);
    return rank ? std::optional(rank->number) : std::nullopt;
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
            throw Failure(error("usage.invalid", fmt::format("`{}` is not a list of ranks", text),
                                "write numbers and ranges, such as 0,3 or 0-3"));
        for (int rank = *first; rank <= *last; ++rank) ranks.insert(rank);
    }
    return ranks;
}

}  // namespace pycudadbg::core
