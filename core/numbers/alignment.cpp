#include "core/numbers/alignment.hpp"

#include <algorithm>

#include "core/numbers/distance.hpp"

namespace pycudadbg::core {
namespace {

using PairTest = bool (*)(const RecordedOperation&, const RecordedOperation&);

bool is_any_pair(const RecordedOperation&, const RecordedOperation&) { return true; }

// The nearest after `start` whose first two operations pass the test.
std::optional<Meeting> find_meeting(RunPair& runs, const Lane& lane, Meeting start, PairTest test) {
    constexpr std::size_t most_skipped = 1024;
    constexpr std::size_t least_alike = 4;
    std::array<std::vector<const RecordedOperation*>, 2> ahead;
    const auto at = [&](std::size_t run, std::size_t index) {
        while (ahead[run].size() <= index) ahead[run].push_back(runs[run].peek(lane, start[run] + ahead[run].size()));
        return ahead[run][index];
    };
    const auto meet_at = [&](std::size_t first, std::size_t second) {
        for (std::size_t step = 0; step < least_alike; ++step) {
            const RecordedOperation* one = at(0, first + step);
            const RecordedOperation* other = at(1, second + step);
            if (one == nullptr || other == nullptr)
                return step > 0 && (one == other || runs[one == nullptr ? 0 : 1].reader().is_cut_off());
            if (one->signature != other->signature || (step == 0 && !test(*one, *other))) return false;
        }
        return true;
    };
    for (std::size_t skipped = 1; skipped <= most_skipped; ++skipped) {
        for (std::size_t first = 0; first <= skipped; ++first) {
            if (meet_at(first, skipped - first)) return {{start[0] + first, start[1] + skipped - first}};
        }
    }
    return std::nullopt;
}

std::optional<Meeting> nearest_from(RunPair& runs, const Lane& lane, Meeting start) {
    const RecordedOperation* one = runs[0].peek(lane, start[0]);
    const RecordedOperation* other = runs[1].peek(lane, start[1]);
    if (one == nullptr || other == nullptr) return std::nullopt;
    return one->signature == other->signature ? start : find_meeting(runs, lane, start, is_any_pair);
}

// How many of the pairs that would follow have the same results.
std::size_t agreement_from(RunPair& runs, const Lane& lane, Meeting start) {
    constexpr std::size_t pairs_tried = 1024;
    std::size_t agreeing = 0;
    std::optional<Meeting> pair = start;
    for (std::size_t tried = 0; pair && tried < pairs_tried; ++tried) {
        const auto [first, second] = *pair;
        agreeing += have_same_outputs(*runs[0].peek(lane, first), *runs[1].peek(lane, second)) ? 1 : 0;
        pair = nearest_from(runs, lane, {first + 1, second + 1});
    }
    return agreeing;
}

}  // namespace

std::optional<Meeting> nearest_meeting(RunPair& runs, const Lane& lane) { return nearest_from(runs, lane, {}); }

std::optional<Meeting> likeliest_meeting(RunPair& runs, const Lane& lane) {
    const auto nearest = nearest_meeting(runs, lane);
    const auto by_results = find_meeting(runs, lane, {}, have_same_outputs);
    const bool is_addition = by_results && std::ranges::count(*by_results, 0U) == 1;
    if (!is_addition || by_results == nearest) return nearest;
    // A result can also be the same in another round of a loop, as that of filling with zeros is.
    return nearest && agreement_from(runs, lane, *nearest) > agreement_from(runs, lane, *by_results) ? nearest
                                                                                                     : by_results;
}

}  // namespace pycudadbg::core
