// The work of `compare`.
#pragma once

#include "core/numbers/distance.hpp"

namespace pycudadbg::core {

struct Difference {
    enum class Kind {
        output,     // Of an operation whose inputs agree.
        tolerance,  // Its output is the first beyond the tolerance, and its inputs are not identical.
        rewritten,  // The runs have computed one tensor in different ways.
        input,      // Its inputs differ, though nothing that was recorded before does.
        leftovers,  // It has written into memory that differed already.
        sequence,   // The runs go on with different operations.
    };

    Kind kind{};
    std::optional<int> rank{};
    std::array<std::optional<OperationPlace>, 2> places{};  // Nothing for a run that has ended.
    std::array<TensorSummary, 2> outputs{};                 // These two are for all but a sequence.
    Distance distance{};
};

struct Comparison {
    std::array<Path, 2> files;
    double tolerance = 0;
    std::uint64_t compared = 0;  // Pairs of operations.
    std::uint64_t unmatched = 0;
    std::optional<Difference> difference{};
    std::optional<Difference> first_detour{};  // After which the runs met again.
    std::optional<Difference> earlier{};       // Of outputs, but with no operation to blame.
};

// Throws FatalError if a file cannot be read.
Comparison compare_runs(ChecksumReader one, ChecksumReader other, double tolerance, const FindingSink& report);

// Whole lines that are safe for a terminal.
std::string describe(const Comparison& comparison, const TextStyle& style);

// The `stop` record of a difference, and the `comparison` record.
Json difference_record(const Difference& difference, const Comparison& comparison);
Json comparison_record(const Comparison& comparison);

}  // namespace pycudadbg::core
