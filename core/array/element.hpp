// The numbers that tensors and arrays hold.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace pycudadbg::core {

struct ElementType {
    enum class Kind { unknown, boolean, signed_integer, unsigned_integer, floating, complex };

    std::string name;  // As NumPy and PyTorch call it.
    Kind kind = Kind::unknown;
    std::size_t size = 0;
    int exponent_bits = 0;  // Only of floating-point types that C++ lacks.

    [[nodiscard]] bool is_known() const { return kind != Kind::unknown; }
    [[nodiscard]] bool is_small_float() const { return exponent_bits != 0; }
};

// By its name in NumPy, PyTorch, C++ or CUDA. One that is not known keeps that name.
ElementType element_type_named(std::string_view name);

// Not for complex numbers.
long double element_value(const ElementType& type, const char* bytes);

std::string element_text(const ElementType& type, const char* bytes);

}  // namespace pycudadbg::core
