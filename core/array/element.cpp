#include "core/array/element.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using ElementKind = ElementType::Kind;
using Specials = SmallFloat::Specials;

struct KnownType {
    std::string_view names;  // The first is the one shown.
    ElementKind kind;
    std::size_t size;
    SmallFloat format{};
};

constexpr auto known_types = std::to_array<KnownType>({
    {"bool,bool_,_Bool", ElementKind::boolean, 1},
    {"int8,char,signed char", ElementKind::signed_integer, 1},
    {"int16,short", ElementKind::signed_integer, 2},
    {"int32,int,intc", ElementKind::signed_integer, 4},
    {"int64,long,long long,longlong", ElementKind::signed_integer, 8},
    {"uint8,unsigned char", ElementKind::unsigned_integer, 1},
    {"uint16,unsigned short", ElementKind::unsigned_integer, 2},
    {"uint32,unsigned int,uintc", ElementKind::unsigned_integer, 4},
    {"uint64,unsigned long,unsigned long long,ulonglong", ElementKind::unsigned_integer, 8},
    {"float8_e3m4", ElementKind::floating, 1, {3, 3}},
    {"float8_e4m3", ElementKind::floating, 1, {4, 7}},
    {"float8_e4m3fn,__nv_fp8_e4m3,c10::Float8_e4m3fn", ElementKind::floating, 1, {4, 7, Specials::finite}},
    {"float8_e4m3fnuz,c10::Float8_e4m3fnuz", ElementKind::floating, 1, {4, 8, Specials::unsigned_zero}},
    {"float8_e4m3b11fnuz", ElementKind::floating, 1, {4, 11, Specials::unsigned_zero}},
    {"float8_e5m2,__nv_fp8_e5m2,c10::Float8_e5m2", ElementKind::floating, 1, {5, 15}},
    {"float8_e5m2fnuz,c10::Float8_e5m2fnuz", ElementKind::floating, 1, {5, 16, Specials::unsigned_zero}},
    {"float8_e8m0fnu,__nv_fp8_e8m0,c10::Float8_e8m0fnu", ElementKind::floating, 1, {8, 127, Specials::exponent_only}},
    {"float16,_Float16,__half,half,c10::Half,at::Half", ElementKind::floating, 2, {5, 15}},
    {"bfloat16,__bf16,__nv_bfloat16,nv_bfloat16,c10::BFloat16,at::BFloat16", ElementKind::floating, 2, {8, 127}},
    {"float32,float", ElementKind::floating, 4},
    {"float64,double", ElementKind::floating, 8},
    {"longdouble,long double", ElementKind::floating, sizeof(long double)},
    {"complex32,c10::complex<c10::Half>", ElementKind::complex, 4, {5, 15}},
    {"complex64,complex float,std::complex<float>,c10::complex<float>", ElementKind::complex, 8},
    {"complex128,complex double,std::complex<double>,c10::complex<double>", ElementKind::complex, 16},
    {"clongdouble,complex long double,std::complex<long double>", ElementKind::complex, 2 * sizeof(long double)},
});

float small_float(const ElementType& type, unsigned bits) {
    constexpr float nan = std::numeric_limits<float>::quiet_NaN();
    const auto [exponent_bits, bias, specials] = type.format;
    const unsigned top_exponent = (1U << exponent_bits) - 1;
    if (specials == Specials::exponent_only)
        return bits == top_exponent ? nan : std::ldexp(1.0F, static_cast<int>(bits) - bias);

    const int width = type.size == 1 ? 8 : 16;
    const unsigned sign_bit = 1U << (width - 1);
    const int fraction_bits = width - 1 - exponent_bits;
    const unsigned top_fraction = (1U << fraction_bits) - 1;
    const unsigned exponent = (bits >> fraction_bits) & top_exponent;
    const unsigned fraction = bits & top_fraction;
    const float sign = (bits & sign_bit) != 0 ? -1.0F : 1.0F;

    if (specials == Specials::ieee && exponent == top_exponent)
        return fraction == 0 ? sign * std::numeric_limits<float>::infinity() : nan;
    if (specials == Specials::finite && exponent == top_exponent && fraction == top_fraction) return nan;
    if (specials == Specials::unsigned_zero && bits == sign_bit) return nan;
    const unsigned digits = exponent == 0 ? fraction : fraction + top_fraction + 1;
    const int power = static_cast<int>(std::max(exponent, 1U)) - bias - fraction_bits;
    return sign * std::ldexp(static_cast<float>(digits), power);
}

// The shortest that reads back as the same number.
std::string real_text(long double value, std::size_t size) {
    if (std::isnan(value)) return "nan";
    if (size <= sizeof(float)) return fmt::format("{}", static_cast<float>(value));
    return size == sizeof(double) ? fmt::format("{}", static_cast<double>(value)) : fmt::format("{}", value);
}

}  // namespace

ElementType element_type_named(std::string_view name) {
    for (const KnownType& type : known_types) {
        const auto names = split(type.names, ',');
        if (std::ranges::count(names, name) > 0) return {std::string(names.front()), type.kind, type.size, type.format};
    }
    return {std::string(name)};
}

long double element_value(const ElementType& type, const char* bytes) {
    if (type.kind == ElementKind::floating && !type.is_small_float()) {
        if (type.size == sizeof(float)) return bits_as<float>(bytes);
        return type.size == sizeof(double) ? bits_as<double>(bytes) : bits_as<long double>(bytes);
    }
    const auto bits = bits_as<std::uint64_t>(bytes, type.size);
    if (type.is_small_float()) return small_float(type, static_cast<unsigned>(bits));
    if (type.kind == ElementKind::boolean) return bits != 0 ? 1 : 0;
    const std::size_t spare_bits = 64 - 8 * type.size;
    if (type.kind == ElementKind::signed_integer) return static_cast<std::int64_t>(bits << spare_bits) >> spare_bits;
    return bits;
}

std::string number_text(const ElementType& type, long double value) {
    switch (type.kind) {
        case ElementKind::boolean: return value != 0 ? "true" : "false";
        case ElementKind::signed_integer: return std::to_string(static_cast<std::int64_t>(value));
        case ElementKind::unsigned_integer: return std::to_string(static_cast<std::uint64_t>(value));
        default: return real_text(value, type.size);
    }
}

std::string element_text(const ElementType& type, const char* bytes) {
    if (type.kind != ElementKind::complex) return number_text(type, element_value(type, bytes));
    const ElementType part = type.part();
    const std::string real = number_text(part, element_value(part, bytes));
    const std::string imaginary = number_text(part, element_value(part, bytes + part.size));
    return fmt::format("{}{}{}j", real, imaginary.starts_with('-') ? "" : "+", imaginary);
}

}  // namespace pycudadbg::core
