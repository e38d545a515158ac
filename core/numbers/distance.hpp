// How far apart two recorded tensors are.
#pragma once

#include "core/numbers/checksum_reader.hpp"

namespace pycudadbg::core {

struct Distance {
    double absolute = 0;  // The root of the sum of the squared differences, of the finite values. It is an estimate.
    double relative = 0;  // To the larger norm. Either is NaN if it is not known.
};

// By their checksums. Nothing if those cannot be compared, as the two are laid out differently.
std::optional<bool> are_identical(const RecordedTensor& one, const RecordedTensor& other);
bool may_be_identical(std::span<const RecordedTensor> some, std::span<const RecordedTensor> others);

bool have_same_inputs(const RecordedOperation& one, const RecordedOperation& other);

// The rest are for outputs of one shape.
Distance distance_between(const RecordedTensor& one, const RecordedTensor& other);

// With a tolerance of 0, any bit counts.
bool are_apart(const RecordedTensor& one, const RecordedTensor& other, double tolerance);

}  // namespace pycudadbg::core
