// Tensors and arrays in the program's memory, whichever library or language they belong to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/array/element.hpp"
#include "core/array/encoding.hpp"
#include "core/process/memory.hpp"

namespace pycudadbg::core {

// What an array is a part of, when that stands in for the whole.
struct Whole {
    std::string relation;   // "local shard of DTensor(shape=[8])"
    std::string attribute;  // Of the whole's Python object.
};

struct Array {
    static constexpr std::size_t most_dimensions = 64;

    std::string kind = "array";
    ElementType element;
    std::vector<std::int64_t> shape;
    std::vector<std::int64_t> strides;  // In bytes.
    Address data;
    std::string device = "cpu";  // As PyTorch would name it.
    Encoding encoding{};
    std::string why_withheld{};  // Set if its memory does not tell its elements.
    std::optional<Whole> whole{};

    [[nodiscard]] std::int64_t count() const;

    // From the lowest element's start to the highest one's end.
    [[nodiscard]] std::int64_t extent() const;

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

}  // namespace pycudadbg::core
