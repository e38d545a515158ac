#include "core/numbers/distance.hpp"

#include <algorithm>
#include <cmath>

namespace pycudadbg::core {

std::optional<bool> are_identical(const RecordedTensor& one, const RecordedTensor& other) {
    const TensorSummary& type = one.type->summary;
    if (type.dtype != other.type->summary.dtype || type.shape != other.type->summary.shape) return false;
    return one.type->order == other.type->order ? std::optional(one.checksum == other.checksum) : std::nullopt;
}

bool may_be_identical(std::span<const RecordedTensor> some, std::span<const RecordedTensor> others) {
    return std::ranges::equal(
        some, others, [](const auto& one, const auto& other) { return are_identical(one, other).value_or(true); });
}

bool have_same_inputs(const RecordedOperation& one, const RecordedOperation& other) {
    return one.numbers == other.numbers && may_be_identical(one.inputs, other.inputs);
}

Distance distance_between(const RecordedTensor& one, const RecordedTensor& other) {
    double distance = 0;
    for (std::size_t at = 0; at < one.sketch.size() && one.type->order == other.type->order; ++at)
        distance = std::hypot(distance, one.sketch[at] - other.sketch[at]);
    // The sketch's sums can cancel by chance. They cannot be nearer than any of these.
    for (const double bound : {one.norm - other.norm, one.least - other.least, one.greatest - other.greatest})
        distance = std::fmax(distance, std::abs(bound));
    return {distance, distance == 0 ? 0 : distance / std::max(one.norm, other.norm)};
}

bool are_apart(const RecordedTensor& one, const RecordedTensor& other, double tolerance) {
    constexpr double rounding_of_norms = 1e-6;
    const auto identical = are_identical(one, other);
    if (identical == true) return false;
    if ((identical == false && tolerance == 0) || one.nans != other.nans || one.infinities != other.infinities)
        return true;
    const double relative = distance_between(one, other).relative;
    return std::isnan(relative) || relative > (identical ? tolerance : std::max(tolerance, rounding_of_norms));
}

}  // namespace pycudadbg::core
