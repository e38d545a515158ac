#include "core/numbers/alignment.hpp"

#include <algorithm>
#include <cmath>

namespace pycudadbg::core {
namespace {

using Window = std::vector<Likeness>;
using WindowPair = std::array<std::size_t, 2>;  // An index into each window.

constexpr std::size_t longest_window = 2048;
constexpr int weight_of_signature = 3;
constexpr int weight_of_line = 1;  // An edit can move another line to its place.
constexpr int weight_of_call = 2;
constexpr int weight_of_tensors = 64;  // Each for the inputs, and for the outputs. Many chance pairs weigh less.
constexpr int weight_without_tensors = weight_of_signature + weight_of_line + weight_of_call;

std::uint64_t hash_of(std::span<const RecordedTensor> tensors, std::uint64_t hash) {
    for (const RecordedTensor& tensor : tensors) hash = scan::mix(hash + 1, tensor.checksum);
    return hash;
}

// A single number could be anything, unless it is whole and has come from nothing.
bool only_fills(const RecordedOperation& operation) {
    return std::ranges::all_of(operation.outputs, [&](const RecordedTensor& output) {
        const bool is_single = std::ranges::all_of(output.type->summary.shape, [](auto size) { return size == 1; });
        return output.least == output.greatest &&
               (!is_single || (operation.inputs.empty() && output.least == std::round(output.least)));
    });
}

Likeness likeness_of(const RecordedOperation& operation) {
    return {.signature = operation.signature,
            .inputs = operation.inputs.empty() ? 0 : hash_of(operation.inputs, operation.numbers),
            .outputs = hash_of(operation.outputs, 0),
            .only_fills = only_fills(operation),
            .line = operation.line,
            .call = operation.number + (std::uint64_t{operation.replay} << 32U)};
}

// 0 if they cannot be a pair.
int weight_of_pair(const Likeness& one, const Likeness& other) {
    if (one.signature != other.signature) return 0;
    // Random numbers differ from call to call, and have no inputs to show it.
    if (one.inputs == 0 && one.outputs != other.outputs && one.call != other.call) return 0;
    const auto tensors = [&](std::uint64_t some, std::uint64_t others) {
        return some != 0 && some == others && !one.only_fills ? weight_of_tensors : 0;
    };
    return weight_of_signature + tensors(one.inputs, other.inputs) + tensors(one.outputs, other.outputs) +
           (one.line == other.line ? weight_of_line : 0) + (one.call == other.call ? weight_of_call : 0);
}

// A longest common subsequence, by weight. Of equal ones, it is that with the earliest pairs.
std::vector<WindowPair> heaviest_pairs(const Window& first, const Window& second) {
    const std::size_t width = second.size() + 1;
    std::vector<int> weights((first.size() + 1) * width);
    const auto best_from = [&](std::size_t row, std::size_t column) -> int& { return weights[row * width + column]; };
    for (std::size_t row = first.size(); row-- > 0;) {
        for (std::size_t column = second.size(); column-- > 0;) {
            const int paired = best_from(row + 1, column + 1) + weight_of_pair(first[row], second[column]);
            best_from(row, column) = std::max({paired, best_from(row + 1, column), best_from(row, column + 1)});
        }
    }
    std::vector<WindowPair> pairs;
    for (std::size_t row = 0, column = 0; best_from(row, column) > 0;) {
        const int weight = weight_of_pair(first[row], second[column]);
        if (weight > 0 && best_from(row, column) == best_from(row + 1, column + 1) + weight) {
            pairs.push_back({row++, column++});
        } else {
            ++(best_from(row, column) == best_from(row + 1, column) ? row : column);
        }
    }
    return pairs;
}

// Any two programs have an `add` in common. A pair needs others in a row with it, or more than its name and a meeting
// to come.
std::vector<WindowPair> without_chance_pairs(std::span<const WindowPair> pairs, const Window& first,
                                             const Window& second) {
    constexpr std::size_t least_in_row = 4;
    const auto after = [](WindowPair pair) { return WindowPair{pair[0] + 1, pair[1] + 1}; };
    std::vector<WindowPair> kept;
    std::size_t kept_until_meeting = 0;
    while (!pairs.empty()) {
        std::size_t length = 1;
        while (length < pairs.size() && pairs[length] == after(pairs[length - 1])) ++length;
        const bool is_meeting =
            length >= least_in_row || after(pairs[length - 1]) == WindowPair{first.size(), second.size()};
        const bool goes_on = pairs.front() == WindowPair{};  // From the last pair that was taken.
        std::ranges::copy_if(pairs.first(length), std::back_inserter(kept), [&](WindowPair pair) {
            return is_meeting || goes_on || weight_of_pair(first[pair[0]], second[pair[1]]) >= weight_without_tensors;
        });
        if (is_meeting || goes_on) kept_until_meeting = kept.size();
        pairs = pairs.subspan(length);
    }
    kept.resize(kept_until_meeting);
    return kept;
}

Window window_of(RecordedRun& run, const Lane& lane, const auto& describe) {
    // All that other lanes have in between must be held in memory.
    constexpr std::uint64_t furthest_in_file = 100'000;
    const std::uint64_t end = run.peek(lane)->position + furthest_in_file;
    Window window;
    while (const auto* operation = window.size() < longest_window ? run.peek(lane, window.size(), end) : nullptr)
        window.push_back(describe(*operation));
    return window;
}

}  // namespace

std::optional<Detour> Aligner::next_pair(RunPair& runs, const Lane& lane) {
    if (runs[0].peek(lane) == nullptr || runs[1].peek(lane) == nullptr) return std::nullopt;
    if (planned_.empty()) plan(runs, lane);
    if (planned_.empty()) return std::nullopt;
    const Detour detour = planned_.front();
    planned_.pop_front();
    const Likeness one = likeness_of(*runs[0].peek(lane, detour[0]));
    const Likeness other = likeness_of(*runs[1].peek(lane, detour[1]));
    counterparts_[one.line] = {other.line, other.call - one.call};
    return detour;
}

Likeness Aligner::expected_for(const RecordedOperation& first) const {
    Likeness likeness = likeness_of(first);
    if (const auto known = counterparts_.find(likeness.line); known != counterparts_.end()) {
        likeness.line = known->second.line;
        likeness.call += known->second.calls_ahead;
    }
    return likeness;
}

void Aligner::plan(RunPair& runs, const Lane& lane) {
    if (expected_for(*runs[0].peek(lane)) == likeness_of(*runs[1].peek(lane))) return planned_.push_back({});
    const Window first = window_of(runs[0], lane, [this](const auto& operation) { return expected_for(operation); });
    const Window second = window_of(runs[1], lane, likeness_of);
    WindowPair next{};
    for (const auto& [row, column] : without_chance_pairs(heaviest_pairs(first, second), first, second)) {
        // Nearer to a window's end, the true counterpart may be past the other's.
        if (!planned_.empty() && (row >= first.size() / 2 || column >= second.size() / 2)) break;
        planned_.push_back({row - next[0], column - next[1]});
        next = {row + 1, column + 1};
    }
}

}  // namespace pycudadbg::core
