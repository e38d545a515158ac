// How PyTorch keeps a tensor in memory.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace pycudadbg::torch_layout {

inline constexpr std::size_t inline_dimensions = 5;

// PyTorch 2 has moved these by a word or two, so each is tried until the sizes agree with the element count.
struct Offsets {
    std::uint64_t first_member;  // After the reference counts: of a tensor its storage, and of that its data.
    std::uint64_t sizes;         // The Python object is just before them.
};
inline constexpr auto known_offsets = std::to_array<Offsets>({{16, 64}, {24, 72}, {16, 56}});

// In a storage, from its data.
inline constexpr std::uint64_t storage_size_at = 32;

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

inline constexpr std::int8_t cuda_device = 1;

// By c10::ScalarType.
inline constexpr auto scalar_types = std::to_array<std::string_view>({"uint8",
                                                                      "int8",
                                                                      "int16",
                                                                      "int32",
                                                                      "int64",
                                                                      "float16",
                                                                      "float32",
                                                                      "float64",
                                                                      "complex32",
                                                                      "complex64",
                                                                      "complex128",
                                                                      "bool",
                                                                      "qint8",
                                                                      "quint8",
                                                                      "qint32",
                                                                      "bfloat16",
                                                                      "quint4x2",
                                                                      "quint2x4",
                                                                      "bits1x8",
                                                                      "bits2x4",
                                                                      "bits4x2",
                                                                      "bits8",
                                                                      "bits16",
                                                                      "float8_e5m2",
                                                                      "float8_e4m3fn",
                                                                      "float8_e5m2fnuz",
                                                                      "float8_e4m3fnuz",
                                                                      "uint16",
                                                                      "uint32",
                                                                      "uint64",
                                                                      "uint1",
                                                                      "uint2",
                                                                      "uint3",
                                                                      "uint4",
                                                                      "uint5",
                                                                      "uint6",
                                                                      "uint7",
                                                                      "int1",
                                                                      "int2",
                                                                      "int3",
                                                                      "int4",
                                                                      "int5",
                                                                      "int6",
                                                                      "int7",
                                                                      "float8_e8m0fnu",
                                                                      "float4_e2m1fn_x2"});

constexpr std::string_view name_of_scalar_type(std::size_t type) {
    return type < scalar_types.size() ? scalar_types[type] : "unknown";
}

}  // namespace pycudadbg::torch_layout
