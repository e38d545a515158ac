// What a scan is told of its tensor. NVRTC compiles this too.
#pragma once

#include "runtime/shared/scan.hpp"

// NOLINTBEGIN(*-c-arrays)
namespace pycudadbg::scan {

struct Format {
    // The last four are as in core/array/element.hpp.
    enum class Kind : unsigned char { unsigned_integer, signed_integer, ieee, finite, unsigned_zero, exponent_only };

    unsigned char size = 0;
    Kind kind{};
    unsigned char exponent_bits = 0;
    short bias = 0;

    [[nodiscard]] constexpr bool is_floating() const { return exponent_bits != 0; }
    [[nodiscard]] constexpr bool has_signed_specials() const { return kind == Kind::ieee || kind == Kind::finite; }
};

// Elements are read in the order in which they lie in memory, so many at a time.
inline constexpr unsigned chunk_size = 8;

struct Job {
    // New memory may hold anything. A scan can note where that is special, for a later one to tell what is new.
    enum class Leftovers : unsigned char { ignored, noted, tested };

    struct Dimension {
        Word size;
        Word stride;        // In memory, in elements.
        Word index_stride;  // In row-major order.
    };
    static constexpr unsigned most_dimensions = 5;

    Word data = 0;
    Word count = 0;
    Format format;
    Depth depth{};
    Leftovers leftovers{};
    bool is_complex = false;  // Its two parts count as elements, and are the innermost dimension.
    bool is_dense = false;
    bool has_aligned_chunks = false;  // Each is in one piece. Unless it is dense, its count also has 32 bits.
    unsigned char dimension_count = 0;
    Dimension dimensions[most_dimensions] = {};  // Innermost first.

    [[nodiscard]] constexpr Word chunks() const { return (count + chunk_size - 1) / chunk_size; }
    [[nodiscard]] constexpr Word turns() const { return (chunks() + sketch_size - 1) / sketch_size * sketch_size; }
};

// The jobs of one launch. In a graph, their sequence numbers count from a base that is set before each replay.
struct Batch {
    struct Entry {
        Job job;
        Word operand = 0;
        unsigned first_block = 0;
        unsigned blocks = 0;
        bool opens_gate = false;  // If it finds anything special.
        bool is_gated = false;    // Then it runs only if an earlier launch has opened the gate.
    };
    static constexpr unsigned most_entries = 20;
    static constexpr unsigned threads_in_block = 512;
    static constexpr unsigned most_recordings = 1U << 14U;

    unsigned recording = 0;  // From 1, in a graph.
    Result* results = nullptr;
    Word first_operand = 0;  // Of the operation. Leftovers are noted under it, and it names the gate.
    Entry entries[most_entries] = {};
};

inline constexpr unsigned leftover_bits = 20;

}  // namespace pycudadbg::scan
// NOLINTEND(*-c-arrays)
