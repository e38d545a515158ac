#include "core/array/torch_tensor.hpp"

#include <fmt/core.h>

#include "core/array/dispatch_keys.hpp"
#include "core/binary/function_name.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/torch_layout.hpp"

namespace pycudadbg::core {
namespace {

using torch_layout::Geometry;
using torch_layout::inline_dimensions;

ElementType element_type_of(const Geometry& geometry) {
    return element_type_named(torch_layout::name_of_scalar_type(geometry.scalar_type));
}

std::string device_name(const Geometry& geometry) {
    switch (geometry.device_type) {
        case 0: return "cpu";
        case torch_layout::cuda_device: return fmt::format("cuda:{}", geometry.device_index);
        case 14: return "meta";
        default: return fmt::format("<type {}>", geometry.device_type);
    }
}

// PyTorch cannot resolve a negated view of the others.
bool can_be_negated(const ElementType& element) {
    return element.kind != ElementType::Kind::boolean && (!element.is_small_float() || element.size != 1);
}

// FSDP and offloading free a storage with resize_(0), and its views stay.
std::string why_beyond_storage(const Array& array, std::uint64_t offset, std::uint64_t storage_size) {
    const std::uint64_t needed = offset + static_cast<std::uint64_t>(array.extent());
    if (array.extent() == 0 || needed <= storage_size) return "";
    return fmt::format("its storage has {} bytes, and it needs {}", storage_size, needed);
}

std::optional<StridedTensor> read_as(const torch_layout::Offsets& offsets, const Memory& memory,
                                     Address implementation) {
    const auto geometry = load<Geometry>(memory, implementation + offsets.sizes);
    if (!geometry || geometry->dimensions > Array::most_dimensions || geometry->has_device != 1) return std::nullopt;
    const bool is_inline = geometry->dimensions <= inline_dimensions;
    const Address sizes = is_inline ? implementation + offsets.sizes + word_size
                                    : Address{static_cast<std::uint64_t>(geometry->sizes_and_strides[0])};
    const Address strides = sizes + word_size * (is_inline ? inline_dimensions : geometry->dimensions);
    const Address storage = pointer_at(memory, implementation + offsets.first_member) + offsets.first_member;

    Array array{.kind = "tensor",
                .element = element_type_of(*geometry),
                .shape = load_all<std::int64_t>(memory, sizes, geometry->dimensions),
                .strides = load_all<std::int64_t>(memory, strides, geometry->dimensions),
                .data = pointer_at(memory, storage),
                .device = device_name(*geometry)};
    if (!array.is_plausible() || array.count() != geometry->count) return std::nullopt;
    for (std::int64_t& stride : array.strides)
        stride = static_cast<std::int64_t>(static_cast<std::uint64_t>(stride) * array.element.size);
    if (!array.is_plausible()) return std::nullopt;
    const std::uint64_t offset = static_cast<std::uint64_t>(geometry->storage_offset) * array.element.size;
    array.data = array.data + offset;

    const auto keys = read_dispatch_keys(geometry->dispatch_keys);
    if (!keys) {
        array.why_withheld = "it has flags of a version of PyTorch that is not known";
    } else if (keys->encoding.is_negated && !can_be_negated(array.element)) {
        array.why_withheld = "it is a negated view of a type that has no negation";
    } else {
        array.encoding = keys->encoding;
        if (!array.encoding.is_all_zeros && array.device != "meta")
            array.why_withheld =
                why_beyond_storage(array, offset, word_at(memory, storage + torch_layout::storage_size_at));
    }
    constexpr std::uint64_t ownership_tag = 1;
    const Address object{word_at(memory, implementation + (offsets.sizes - word_size)) & ~ownership_tag};
    return StridedTensor{std::move(array), object, keys && keys->has_python_key};
}

}  // namespace

// From its virtual table.
std::string tensor_class(const Memory& memory, Address implementation) {
    std::string name = type_name_in(memory, pointer_at(memory, {pointer_at(memory, implementation).value - word_size}));
    return contains(name, "Tensor") ? name : "";
}

std::optional<StridedTensor> read_tensor(const Memory& memory, Address implementation) {
    if (tensor_class(memory, implementation) != "c10::TensorImpl") return std::nullopt;
    for (const torch_layout::Offsets& offsets : torch_layout::known_offsets) {
        if (auto tensor = read_as(offsets, memory, implementation)) return tensor;
    }
    return std::nullopt;
}

}  // namespace pycudadbg::core
