// A tensor as the checks know it, whoever has described it.
#pragma once

#include "runtime/checks/scan_job.hpp"
#include "runtime/shared/operation_log.hpp"

namespace pycudadbg::runtime {

using call_log::Shape;

// Where work on a tensor is queued. The CPU has no context.
struct Place {
    std::uint64_t context = 0;
    std::uint64_t stream = 0;

    [[nodiscard]] bool is_gpu() const { return context != 0; }
    bool operator==(const Place&) const = default;
};

struct Tensor {
    std::uint64_t data = 0;
    Shape shape;
    Place place;
};

// Of a complex number, that of its parts. Its size is 0 if the type is not known.
scan::Format format_of(std::uint8_t scalar_type);
std::size_t element_size_of(std::uint8_t scalar_type);

// As many elements as fit.
Shape flat_shape(std::uint8_t scalar_type, std::int8_t gpu, std::uint64_t bytes);

std::uint64_t count_elements(const Shape& shape);
// In bytes, from the first element to the end of the last.
std::uint64_t extent_of(const Shape& shape);

// An element that is repeated by a stride of 0 is read once. Nothing if the rest has too many dimensions.
std::optional<scan::Job> job_for(const Tensor& tensor);

call_log::InternId intern_shape(const Shape& shape);

}  // namespace pycudadbg::runtime
