#include "core/numbers/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/numbers/alignment.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Tensors = std::vector<RecordedTensor>;
using DifferenceKind = Difference::Kind;

// What the argument held before, whether or not that had been written.
Tensors content_before(const RecordedOperation& operation, int argument) {
    Tensors found;
    for (const Tensors* tensors : {&operation.inputs, &operation.leftovers})
        std::ranges::copy_if(*tensors, std::back_inserter(found),
                             [&](const auto& each) { return each.argument == argument; });
    return found;
}

bool is_floating(const RecordedTensor& tensor) {
    const auto kind = element_type_named(tensor.type->summary.dtype).kind;
    return kind == ElementType::Kind::floating || kind == ElementType::Kind::complex;
}

TensorSummary summary_of(const RecordedTensor& tensor) {
    TensorSummary summary = tensor.type->summary;
    summary.argument = tensor.argument;
    summary.nans = tensor.nans;
    summary.infinities = tensor.infinities;
    const ElementType element = element_type_named(summary.dtype);
    constexpr double largest_exact_integer = 0x1p53;
    const double magnitude = std::max(std::abs(tensor.least), std::abs(tensor.greatest));
    const bool is_exact =
        element.kind == ElementType::Kind::floating
            ? std::isfinite(magnitude)
            : element.is_known() && element.kind != ElementType::Kind::complex && magnitude < largest_exact_integer;
    if (!is_exact || std::isnan(tensor.greatest)) return summary;
    const auto text = [&](double value) {
        return is_floating(tensor) ? number_text(element, value) : fmt::format("{:.0f}", value);
    };
    summary.least = text(tensor.least);
    summary.greatest = text(tensor.greatest);
    return summary;
}

struct Written {
    const RecordedOperation& operation;
    const RecordedTensor& output;
};

Difference difference_of(DifferenceKind kind, const Written& one, const Written& other) {
    return {kind,
            one.operation.lane.rank,
            {one.operation.place(), other.operation.place()},
            {summary_of(one.output), summary_of(other.output)},
            distance_between(one.output, other.output)};
}

class Comparer {
public:
    Comparer(RunPair runs, double tolerance)
        : runs_(std::move(runs)), result_{{runs_[0].reader().name(), runs_[1].reader().name()}, tolerance} {}

    Comparison run(const FindingSink& report) {
        for (RecordedRun& leader : runs_) {
            while (const auto lane = result_.difference ? std::nullopt : leader.next_lane()) step(*lane);
        }
        if (!result_.difference)
            result_.difference = result_.earlier ? std::exchange(result_.earlier, std::nullopt) : parting_;
        if (!result_.difference) tell_of_doubts(report);
        return result_;
    }

private:
    void step(const Lane& lane) {
        const auto detour = aligners_[lane].next_pair(runs_, lane);
        if (!detour) return part(lane);
        if (*detour != Detour{}) skip(lane, *detour);
        take_pair(lane);
    }

    Difference heads_of(const Lane& lane) {
        Difference heads{DifferenceKind::sequence, lane.rank};
        for (std::size_t run = 0; run < runs_.size(); ++run) {
            if (const RecordedOperation* head = runs_[run].peek(lane)) heads.places[run] = head->place();
        }
        return heads;
    }

    void part(const Lane& lane) {
        const auto is_only_cut_off = [&](RecordedRun& run) {
            return run.peek(lane) == nullptr && run.reader().is_cut_off();
        };
        if (!parting_ && std::ranges::none_of(runs_, is_only_cut_off)) parting_ = heads_of(lane);
        for (RecordedRun& run : runs_) run.close(lane);
    }

    void skip(const Lane& lane, Detour counts) {
        constexpr std::size_t most_kept = 2048;
        last_detour_ = heads_of(lane);
        if (!result_.first_detour) result_.first_detour = last_detour_;
        for (std::size_t run = 0; run < runs_.size(); ++run) {
            result_.unmatched += counts[run];
            for (std::size_t left = counts[run]; left > 0; --left) skipped_[run].push_front(runs_[run].take(lane));
            if (skipped_[run].size() > most_kept) skipped_[run].resize(most_kept);
        }
    }

    void take_pair(const Lane& lane) {
        const RecordedOperation one = runs_[0].take(lane);
        const RecordedOperation other = runs_[1].take(lane);
        ++result_.compared;
        for (std::size_t at = 0; at < std::min(one.outputs.size(), other.outputs.size()) && !result_.difference; ++at) {
            if (are_apart(one.outputs[at], other.outputs[at], result_.tolerance))
                judge({one, one.outputs[at]}, {other, other.outputs[at]});
        }
    }

    void judge(const Written& one, const Written& other) {
        const int argument = one.output.argument;
        const bool differed_before =
            !may_be_identical(content_before(one.operation, argument), content_before(other.operation, argument));
        if (have_same_inputs(one.operation, other.operation) && !differed_before) {
            result_.difference = difference_of(DifferenceKind::output, one, other);
        } else if (auto rewritten =
                       result_.earlier ? std::nullopt : find_rewritten_input(one.operation, other.operation)) {
            result_.difference = std::move(rewritten);
        } else if (differed_before) {
            if (!doubtful_) doubtful_ = difference_of(DifferenceKind::leftovers, one, other);
        } else if (result_.tolerance > 0) {
            // An index can jump at the least change.
            if (is_floating(one.output))
                result_.difference = doubtful_ ? doubtful_ : difference_of(DifferenceKind::tolerance, one, other);
        } else if (!result_.earlier) {
            const auto cause = parting_ ? parting_ : last_detour_ ? last_detour_ : doubtful_;
            result_.earlier = cause ? cause : difference_of(DifferenceKind::input, one, other);
        }
    }

    // The operations that have no counterparts and have made an input of these two, if their results are apart.
    [[nodiscard]] std::optional<Difference> find_rewritten_input(const RecordedOperation& one,
                                                                 const RecordedOperation& other) const {
        for (std::size_t at = 0; at < std::min(one.inputs.size(), other.inputs.size()); ++at) {
            const auto first = writer_of(one.inputs[at], skipped_[0]);
            const auto second = writer_of(other.inputs[at], skipped_[1]);
            if (first && second && first->output.type->summary.shape == second->output.type->summary.shape &&
                are_apart(first->output, second->output, result_.tolerance))
                return difference_of(DifferenceKind::rewritten, *first, *second);
        }
        return std::nullopt;
    }

    static std::optional<Written> writer_of(const RecordedTensor& input,
                                            const std::deque<RecordedOperation>& newest_first) {
        for (const RecordedOperation& operation : newest_first) {
            const auto output = std::ranges::find(operation.outputs, input.checksum, &RecordedTensor::checksum);
            if (output != operation.outputs.end()) return Written{operation, *output};
        }
        return std::nullopt;
    }

    void tell_of_doubts(const FindingSink& report) {
        for (const RecordedRun& run : runs_) {
            if (run.reader().is_cut_off())
                report(warning("checksums.cut-off",
                               fmt::format("{} is cut off, so the runs were compared only as far as it goes",
                                           run.reader().name().string()),
                               "let the program end, or end it with Ctrl-C and not with SIGKILL"));
        }
        if (!doubtful_) return;
        const OperationPlace& place = *doubtful_->places[0];
        report(warning(
            "checksums.unwritten-memory",
            fmt::format("{} at {} wrote into memory that differed already, and differs after it; no later result does",
                        place.name, users_line(place.stack, {})),
            "to be sure of it, allocate that tensor with torch.zeros"));
    }

    RunPair runs_;
    Comparison result_;
    std::map<Lane, Aligner> aligners_;
    std::array<std::deque<RecordedOperation>, 2> skipped_;
    std::optional<Difference> doubtful_;  // It counts once a result that is wholly new differs too.
    std::optional<Difference> last_detour_;
    std::optional<Difference> parting_;
};

}  // namespace

Comparison compare_runs(ChecksumReader one, ChecksumReader other, double tolerance, const FindingSink& report) {
    return Comparer({RecordedRun(std::move(one)), RecordedRun(std::move(other))}, tolerance).run(report);
}

}  // namespace pycudadbg::core
