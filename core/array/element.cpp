#include "core/array/element.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

using ElementKind = ElementType::Kind;

struct KnownType {
    std::string_view names;  // The first is the one shown.
    ElementKind kind;
    std::size_t size;
    int exponent_bits = 0;
};

constexpr auto known_types = std::to_array<KnownType>({
    {"bool,bool_", ElementKind::boolean, 1},
    {"int8,char,signed char", ElementKind::signed_integer, 1},
    {"int16,short", ElementKind::signed_integer, 2},
    {"int32,int,intc", ElementKind::signed_integer, 4},
    {"int64,long,long long,longlong", ElementKind::signed_integer, 8},
    {"uint8,unsigned char", ElementKind::unsigned_integer, 1},
    {"uint16,unsigned short", ElementKind::unsigned_integer, 2},
    {"uint32,unsigned int,uintc", ElementKind::unsigned_integer, 4},
    {"uint64,unsigned long,unsigned long long,ulonglong", ElementKind::unsigned_integer, 8},
    {"float8_e4m3fn,__nv_fp8_e4m3,c10::Float8_e4m3fn", ElementKind::floating, 1, 4},
    {"float8_e5m2,__nv_fp8_e5m2,c10::Float8_e5m2", ElementKind::floating, 1, 5},
    {"float16,_Float16,__half,half,c10::Half,at::Half", ElementKind::floating, 2, 5},
    {"bfloat16,__bf16,__nv_bfloat16,nv_bfloat16,c10::BFloat16,at::BFloat16", ElementKind::floating, 2, 8},
    {"float32,float", ElementKind::floating, 4},
    {"float64,double", ElementKind::floating, 8},
    {"complex64,std::complex<float>,c10::complex<float>", ElementKind::complex, 8},
    {"complex128,std::complex<double>,c10::complex<double>", ElementKind::complex, 16},
});

template <class T>
T bits_as(const char* bytes, std::size_t size = sizeof(T)) {
    T value{};
    std::memcpy(&value, bytes, size);
    return value;
}

float small_float(const ElementType& type, unsigned bits) {
    const int fraction_bits = 8 * static_cast<int>(type.size) - 1 - type.exponent_bits;
    const unsigned top_exponent = (1U << type.exponent_bits) - 1;
    const unsigned top_fraction = (1U << fraction_bits) - 1;
    const unsigned exponent = (bits >> fraction_bits) & top_exponent;
    const unsigned fraction = bits & top_fraction;
    const float sign = bits >> (8 * type.size - 1) != 0 ? -1.0F : 1.0F;

    // e4m3fn has no infinities, and only one NaN.
    if (exponent == top_exponent && (type.exponent_bits != 4 || fraction == top_fraction))
        return fraction == 0 ? sign * std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
    const unsigned digits = exponent == 0 ? fraction : fraction + top_fraction + 1;
    const int power = static_cast<int>(std::max(exponent, 1U)) - static_cast<int>(top_exponent / 2) - fraction_bits;
    return sign * std::ldexp(static_cast<float>(digits), power);
}

std::string real_text(long double value, std::size_t size) {
    if (std::isnan(value)) return "nan";
    return size == sizeof(double) ? fmt::format("{}", static_cast<double>(value))
                                  : fmt::format("{}", static_cast<float>(value));
}

}  // namespace

ElementType element_type_named(std::string_view name) {
    for (const KnownType& type : known_types) {
        const auto names = split(type.names, ',');
        if (std::ranges::count(names, name) > 0)
            return {std::string(names.front()), type.kind, type.size, type.exponent_bits};
    }
    return {std::string(name)};
}

long double element_value(const ElementType& type, const char* bytes) {
    if (type.kind == ElementKind::floating && !type.is_small_float())
        return type.size == sizeof(float) ? bits_as<float>(bytes) : bits_as<double>(bytes);
    const auto bits = bits_as<std::uint64_t>(bytes, type.size);
    if (type.is_small_float()) return small_float(type, static_cast<unsigned>(bits));
    const std::size_t spare_bits = 64 - 8 * type.size;
    if (type.kind == ElementKind::signed_integer) return static_cast<std::int64_t>(bits << spare_bits) >> spare_bits;
    return bits;
}

std::string element_text(const ElementType& type, const char* bytes) {
    if (type.kind == ElementKind::complex) {
        const ElementType part{"", ElementKind::floating, type.size / 2};
        const std::string imaginary = element_text(part, bytes + part.size);
        return fmt::format("{}{}{}j", element_text(part, bytes), imaginary.starts_with('-') ? "" : "+", imaginary);
    }
    const long double value = element_value(type, bytes);
    switch (type.kind) {
        case ElementKind::boolean: return value != 0 ? "true" : "false";
        case ElementKind::signed_integer: return std::to_string(static_cast<std::int64_t>(value));
        case ElementKind::unsigned_integer: return std::to_string(static_cast<std::uint64_t>(value));
        default: return real_text(value, type.size);
    }
}

}  // namespace pycudadbg::core
