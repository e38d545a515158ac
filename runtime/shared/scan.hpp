// A scan reads one tensor, and sums up its numbers in a tally. NVRTC compiles this too.
#pragma once

#ifndef __CUDACC__
#include <cstring>
#endif

namespace pycudadbg::scan {

using Word = unsigned long long;

// How much is worked out. Each has the counts of NaNs and infinities.
enum class Depth : unsigned char {
    counts,
    range,
    checksum,
    sketch,  // The range and the checksum too.
};

inline constexpr unsigned sketch_size = 8;
inline constexpr double usual_weight = 1.4967;  // The root of their mean square.

// NaNs, or infinities.
struct Specials {
    Word count;
    Word new_count;      // Of those that are surely not left over from before. See Job::Leftovers.
    Word first_flipped;  // The complement of the first one's index, in row-major order.
};

// All zeros before the scan, and each part only grows or is added to.
struct Tally {
    Specials nans;
    Specials infinities;
    Word greatest;       // Of the finite values, as from key_of. 0 if there is none.
    Word least_flipped;  // The complement of its key.
    Word checksum;
    double squares;
    // Sums with random weights. Over the usual weight, those of two tensors are about as far apart as the tensors are.
    double sketch[sketch_size];  // NOLINT(*-c-arrays)
};

// It is whole once its seal fits, so the GPU need not order its writes.
struct Result {
    Tally tally;
    Word seal;
};

inline Word bits_of(double value) {
    Word bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

inline double double_from(Word bits) {
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

inline constexpr Word top_bit = 1ULL << 63U;

// Keys are in the order of their values.
inline Word key_of(double value) {
    return (bits_of(value) & top_bit) != 0 ? ~bits_of(value) : bits_of(value) | top_bit;
}
inline double value_of_key(Word key) { return double_from((key & top_bit) != 0 ? key ^ top_bit : ~key); }

// A change to either alone always changes the result.
inline Word mix(Word state, Word word) {
    const Word product = (state ^ word) * 0x9e3779b97f4a7c15ULL;
    return product ^ (product >> 32U);
}

inline Word seal_of(const Tally& tally, Word sequence) {
    Word words[sizeof tally / sizeof(Word)];  // NOLINT(*-c-arrays)
    memcpy(words, &tally, sizeof tally);
    Word seal = mix(1, sequence + 2);
    for (const Word word : words) seal = mix(seal, word);
    return seal;
}

inline constexpr Word results_kept = 1U << 17U;

}  // namespace pycudadbg::scan
