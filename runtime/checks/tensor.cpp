#include "runtime/checks/tensor.hpp"

#include <algorithm>
#include <span>

#include "runtime/cuda/intern_pool.hpp"
#include "runtime/shared/torch_layout.hpp"

namespace pycudadbg::runtime {
namespace {

using scan::Format;
using Dimension = scan::Job::Dimension;

struct ScalarType {
    std::string_view name;
    Format format;
    std::size_t parts = 1;
};

constexpr auto readable_types = std::to_array<ScalarType>({
    {"bool", {1}},
    {"uint8", {1}},
    {"uint16", {2}},
    {"uint32", {4}},
    {"uint64", {8}},
    {"int8", {1, Format::Kind::signed_integer}},
    {"int16", {2, Format::Kind::signed_integer}},
    {"int32", {4, Format::Kind::signed_integer}},
    {"int64", {8, Format::Kind::signed_integer}},
    {"float4_e2m1fn_x2", {1}},  // It has no NaN.
    {"float8_e4m3fn", {1, Format::Kind::finite, 4, 7}},
    {"float8_e4m3fnuz", {1, Format::Kind::unsigned_zero, 4, 8}},
    {"float8_e5m2", {1, Format::Kind::ieee, 5, 15}},
    {"float8_e5m2fnuz", {1, Format::Kind::unsigned_zero, 5, 16}},
    {"float8_e8m0fnu", {1, Format::Kind::exponent_only, 8, 127}},
    {"float16", {2, Format::Kind::ieee, 5, 15}},
    {"bfloat16", {2, Format::Kind::ieee, 8, 127}},
    {"float32", {4, Format::Kind::ieee, 8, 127}},
    {"float64", {8, Format::Kind::ieee, 11, 1023}},
    {"complex32", {2, Format::Kind::ieee, 5, 15}, 2},
    {"complex64", {4, Format::Kind::ieee, 8, 127}, 2},
    {"complex128", {8, Format::Kind::ieee, 11, 1023}, 2},
});

constexpr auto types_by_number = [] {
    std::array<ScalarType, 256> types{};
    for (std::size_t number = 0; number < torch_layout::scalar_types.size(); ++number) {
        const auto* found = std::ranges::find(readable_types, torch_layout::scalar_types[number], &ScalarType::name);
        if (found != readable_types.end()) types[number] = *found;
    }
    return types;
}();

// Innermost first, as they lie in memory. Gives their number.
std::size_t list_dimensions(const Shape& shape, std::span<Dimension> dimensions) {
    const std::size_t parts = types_by_number[shape.scalar_type].parts;
    std::size_t count = 0;
    if (parts > 1) dimensions[count++] = {parts, 1, 1};
    scan::Word index_stride = parts;
    for (std::size_t at = shape.dimensions; at-- > 0; index_stride *= shape.sizes[at]) {
        if (shape.sizes[at] == 1 || shape.strides[at] == 0) continue;
        const Dimension added{static_cast<scan::Word>(shape.sizes[at]), shape.strides[at] * parts, index_stride};
        std::size_t place = count++;
        for (; place > 0 && dimensions[place - 1].stride > added.stride; --place)
            dimensions[place] = dimensions[place - 1];
        dimensions[place] = added;
    }
    if (count == 0) dimensions[count++] = {1, 1, 1};
    return count;
}

}  // namespace

Format format_of(std::uint8_t scalar_type) { return types_by_number[scalar_type].format; }

std::size_t element_size_of(std::uint8_t scalar_type) {
    return format_of(scalar_type).size * types_by_number[scalar_type].parts;
}

Shape flat_shape(std::uint8_t scalar_type, std::int8_t gpu, std::uint64_t bytes) {
    return {scalar_type, gpu, 1, {static_cast<std::int64_t>(bytes / element_size_of(scalar_type))}, {1}};
}

std::uint64_t count_elements(const Shape& shape) {
    std::uint64_t count = 1;
    for (const std::int64_t size : std::span(shape.sizes).first(shape.dimensions)) count *= size;
    return count;
}

std::uint64_t extent_of(const Shape& shape) { return shape.extent() * element_size_of(shape.scalar_type); }

std::optional<scan::Job> job_for(const Tensor& tensor) {
    scan::Job job{.data = tensor.data,
                  .count = 1,
                  .format = format_of(tensor.shape.scalar_type),
                  .is_complex = types_by_number[tensor.shape.scalar_type].parts == 2,
                  .is_dense = true};
    if (job.format.size == 0 || job.data % job.format.size != 0) return std::nullopt;
    std::array<Dimension, Shape::most_dimensions + 1> listed{};
    scan::Word run = 1;  // Of the elements that are next to each other.
    bool are_runs_aligned = true;
    for (const Dimension& each : std::span(listed).first(list_dimensions(tensor.shape, listed))) {
        job.is_dense = job.is_dense && each.stride == job.count;
        job.count *= each.size;
        if (job.is_dense) run = job.count;
        if (!job.is_dense) are_runs_aligned = are_runs_aligned && (run | each.stride) % scan::chunk_size == 0;

        Dimension* inner = job.dimension_count == 0 ? nullptr : &job.dimensions[job.dimension_count - 1];
        if (inner != nullptr && each.stride == inner->size * inner->stride &&
            each.index_stride == inner->size * inner->index_stride) {
            inner->size *= each.size;
        } else if (job.dimension_count == scan::Job::most_dimensions) {
            return std::nullopt;
        } else {
            job.dimensions[job.dimension_count++] = each;
        }
    }
    job.has_aligned_chunks = are_runs_aligned && (job.is_dense || job.count <= UINT32_MAX) &&
                             job.data % (job.format.size == 1 ? 8 : 16) == 0;
    return job;
}

InternId intern_shape(const Shape& shape) {
    InternKey key(InternKey::Of::shape);
    key.add(shape.scalar_type).add(shape.gpu);
    for (std::size_t at = 0; at < shape.dimensions; ++at) key.add(shape.sizes[at]).add(shape.strides[at]);
    const InternId known = find_interned(key);
    return known != InternId{} ? known : intern(key, {std::as_bytes(std::span(&shape, 1))});
}

}  // namespace pycudadbg::runtime
