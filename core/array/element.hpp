// The numbers that tensors and arrays hold.
#pragma once

#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>

namespace pycudadbg::core {

// A floating-point format that C++ lacks. The fraction has the bits that are left.
struct SmallFloat {
    enum class Specials {
        ieee,           // The top exponent is for infinities and NaNs.
        finite,         // "fn": no infinities, and all ones is NaN.
        unsigned_zero,  // "fnuz": no infinities, and what would be -0 is NaN.
        exponent_only,  // "fnu": no sign, no fraction and no zero, and all ones is NaN.
    };

    int exponent_bits = 0;
    int bias = 0;
    Specials specials = Specials::ieee;
};

struct ElementType {
    enum class Kind { unknown, boolean, signed_integer, unsigned_integer, floating, complex };

    std::string name;  // As NumPy and PyTorch call it.
    Kind kind = Kind::unknown;
    std::size_t size = 0;
    SmallFloat format{};  // Of a complex number, that of its parts.

    [[nodiscard]] bool is_known() const { return kind != Kind::unknown; }
    [[nodiscard]] bool is_small_float() const { return format.exponent_bits != 0; }

    // Two for a complex number.
    [[nodiscard]] std::size_t part_count() const { return kind == Kind::complex ? 2 : 1; }
    [[nodiscard]] ElementType part() const {
        return {"", kind == Kind::complex ? Kind::floating : kind, size / part_count(), format};
    }
};

template <class T>
T bits_as(const char* bytes, std::size_t size = sizeof(T)) {
    T value{};
    std::memcpy(&value, bytes, size);
    return value;
}

// By its name in NumPy, PyTorch, C++ or CUDA. One that is not known keeps that name.
ElementType element_type_named(std::string_view name);

// Not for complex numbers.
long double element_value(const ElementType& type, const char* bytes);

// Of a value that `element_value` gave.
std::string number_text(const ElementType& type, long double value);

std::string element_text(const ElementType& type, const char* bytes);

}  // namespace pycudadbg::core
