// Pairs the operations of one lane in two runs, either of which may do more or other things.
#pragma once

#include <unordered_map>

#include "core/numbers/recorded_run.hpp"

namespace pycudadbg::core {

// How many operations of each run have no counterparts, before the next two that are a pair.
using Detour = std::array<std::size_t, 2>;

// The evidence that two operations are a pair.
struct Likeness {
    std::uint64_t signature = 0;
    std::uint64_t inputs = 0;  // 0 if it has none.
    std::uint64_t outputs = 0;
    bool only_fills = false;  // As `zeros` does, which gives the same wherever it stands.
    std::uint64_t line = 0;
    std::uint64_t call = 0;  // Which one from that line it is.

    bool operator==(const Likeness&) const = default;
};

class Aligner {
public:
    // The caller then takes the detour and the pair from the runs. Nothing if they do not meet again.
    std::optional<Detour> next_pair(RunPair& runs, const Lane& lane);

private:
    // What the last operation from a line of the first run was paired with. Lines move, and a run may warm up.
    struct Counterpart {
        std::uint64_t line = 0;
        std::uint64_t calls_ahead = 0;
    };

    [[nodiscard]] Likeness expected_for(const RecordedOperation& first) const;
    void plan(RunPair& runs, const Lane& lane);

    std::deque<Detour> planned_;
    std::unordered_map<std::uint64_t, Counterpart> counterparts_;
};

}  // namespace pycudadbg::core
