#include "core/array/torch_tensor.hpp"

#include <fmt/core.h>

#include <array>

#include "core/array/dispatch_keys.hpp"
#include "core/binary/function_name.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::size_t inline_dimensions = 5;

// PyTorch 2 has moved these by a word or two, so each is tried until the sizes agree with the element count.
struct Offsets {
    std::uint64_t first_member;  // After the reference counts: of a tensor its storage, and of that its data.
    std::uint64_t sizes;         // The Python object is just before them.
};
constexpr auto known_offsets = std::to_array<Offsets>({{16, 64}, {24, 72}, {16, 56}});

// In a storage, from its data.
constexpr std::uint64_t storage_size_at = 32;

// What starts at `sizes`.
struct Geometry {
    std::uint64_t dimensions;
    std::array<std::int64_t, 2 * inline_dimensions> sizes_and_strides;  // Or first a pointer to more.
    std::int64_t storage_offset;
    std::int64_t count;
    std::uint16_t scalar_type;
    std::int8_t device_type;
    std::int8_t device_index;
    std::uint8_t has_device;
    std::uint64_t dispatch_keys;
};

// By c10::ScalarType.
constexpr std::string_view scalar_types =
    "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool qint8 quint8 qint32 "
    "bfloat16 quint4x2 quint2x4 bits1x8 bits2x4 bits4x2 bits8 bits16 float8_e5m2 float8_e4m3fn float8_e5m2fnuz "
    "float8_e4m3fnuz uint16 uint32 uint64 uint1 uint2 uint3 uint4 uint5 uint6 uint7 int1 int2 int3 int4 int5 int6 int7 "
    "float8_e8m0fnu float4_e2m1fn_x2";

ElementType element_type_of(const Geometry& geometry) {
    const auto names = split(scalar_types, ' ');
    return element_type_named(geometry.scalar_type < names.size() ? names[geometry.scalar_type] : "unknown");
}

std::string device_name(const Geometry& geometry) {
    switch (geometry.device_type) {
        case 0: return "cpu";
        case 1: return fmt::format("cuda:{}", geometry.device_index);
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

std::optional<StridedTensor> read_as(const Offsets& offsets, const Memory& memory, Address implementation) {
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
            array.why_withheld = why_beyond_storage(array, offset, word_at(memory, storage + storage_size_at));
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
    for (const Offsets& offsets : known_offsets) {
        if (auto tensor = read_as(offsets, memory, implementation)) return tensor;
    }
    return std::nullopt;
}

}  // namespace pycudadbg::core
