// The values of kernels that are written in Python, which the debugger would show as the structs that hold them.
#pragma once

#include <map>
#include <variant>

#include "core/array/array.hpp"
#include "gdb/api/events.hpp"

namespace pycudadbg::gdb {

struct KernelNumber {
    core::ElementType type;
    std::string bytes;
};

struct KernelPointer {
    core::ElementType target;
    core::Address address;
};

struct KernelTuple {
    std::vector<std::int64_t> items;
};

// It is shown as it is, and nothing can be done with it.
struct KernelText {
    std::string text;
};

// What one thread has of a Triton block.
struct TritonBlock {
    std::string type;  // Of its elements, with a * for pointers.
    std::vector<std::int64_t> shape;
    std::map<std::int64_t, std::string> elements;  // By their indices in C's order.
    core::Address place;                           // Where they are in its local memory.
    std::int64_t slots = 0;                        // How many are there. It may have one several times.

    // For a variable of the type that runtime/agent/jit/triton_debug_info.py makes. Nothing for any other.
    static std::optional<TritonBlock> read(std::string_view debuggers_type, core::Address place,
                                           const core::Memory& local);
    [[nodiscard]] std::string heading() const;
};

using KernelValue = std::variant<KernelNumber, KernelPointer, KernelTuple, KernelText, TritonBlock, core::Array>;

// A number, or with a * after its type a pointer.
KernelValue value_of_type(std::string_view type, std::string bytes);

// These throw core::RequestError.
KernelValue element_of(const TritonBlock& block, std::span<const std::int64_t> indices);
KernelNumber only_number_in(const core::Array& array, const core::Memories& memories);

// An expression with that value and type, as near as the debugger has one.
std::string literal_for(const KernelNumber& number);

// With at most so many of a block's elements.
Value shown(std::string expression, const KernelValue& value, const core::Memories& memories, std::size_t most_shown);

}  // namespace pycudadbg::gdb
