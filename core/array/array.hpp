// Tensors and arrays in the program's memory, whichever library or language they belong to.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/array/element.hpp"
#include "core/process/memory.hpp"

namespace pycudadbg::core {

struct Array {
    static constexpr std::size_t most_dimensions = 64;

    std::string kind = "array";
    ElementType element;
    std::vector<std::int64_t> shape;
    std::vector<std::int64_t> strides;  // In bytes.
    Address data;
    std::string device = "cpu";  // As PyTorch would name it.

    [[nodiscard]] std::int64_t count() const;

    // False for a shape that no real array has, as in a variable that is not yet initialised.
    [[nodiscard]] bool is_plausible() const;

    // Lays it out as C would.
    void make_contiguous();
};

struct Memories {
    const Memory& host;
    const Memory* gpu = nullptr;  // Null if the debugger cannot read it.

    // Null if its elements cannot be read.
    [[nodiscard]] const Memory* holding(const Array& array) const;
};

// Up to `count` elements from the one at `first`, in C's order. Nothing if they cannot be read.
std::optional<std::vector<std::string>> element_texts(const Array& array, const Memory& memory, std::int64_t first,
                                                      std::int64_t count);

// "tensor(shape=[2, 3], dtype=float32, device=cuda:0) [0, 1, 2, 3, 4, 5]"
std::string describe(const Array& array, const Memories& memories);

// Gives each element and its index in C's order, but goes in the order of memory, a piece at a time.
// Throws Refusal if some cannot be read.
void for_each_element(const Array& array, const Memory& memory,
                      const std::function<void(std::int64_t index, const char* bytes)>& visit);

}  // namespace pycudadbg::core
