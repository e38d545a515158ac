// One thread's share of a scan. The CPU and the GPU run this same code.
#pragma once

#include "runtime/checks/scan_job.hpp"

// NOLINTBEGIN(*-c-arrays, performance-no-int-to-ptr)
namespace pycudadbg::scan {

// Atomically. Each processor has its own.
void raise_to(Word& word, Word value);

// By a hash of each element's address, the latest time at which it was noted to be special. Elements that share a word
// can only make a new NaN seem old.
struct LeftoverTable {
    Word* times;
    Word time;

    [[nodiscard]] Word& of(Word address) const {
        return times[address * 0x9e3779b97f4a7c15ULL >> (64 - leftover_bits)];
    }
};

// The part of the sketch that a chunk is added to. Each group of neighbours is dealt out in an order of its own, which
// is its own inverse.
inline Word dealt(Word chunk) { return chunk ^ (mix(3, chunk / sketch_size) % sketch_size); }

inline float float_from(unsigned bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// `Wide` is an unsigned type that can hold an element.
template <class Wide>
class Decoder {
public:
    explicit Decoder(Format format) : format_(format) {
        if (!format.is_floating()) return;
        const Wide all = ~Wide{} >> 8 * (sizeof(Wide) - format.size);
        const Wide magnitude = all >> 1U;
        const bool has_sign = format.kind == Format::Kind::ieee || format.kind == Format::Kind::finite;
        tested_ = has_sign ? magnitude : all;
        least_special_ = format.kind == Format::Kind::ieee            ? magnitude ^ (magnitude >> format.exponent_bits)
                         : format.kind == Format::Kind::unsigned_zero ? all ^ magnitude
                                                                      : tested_;
        more_specials_ = has_sign ? magnitude - least_special_ : 0;
        scale_ = float_from(static_cast<unsigned>(254 - format.bias) << 23U);
    }

    [[nodiscard]] bool is_special(Wide bits) const { return (bits & tested_) - least_special_ <= more_specials_; }
    [[nodiscard]] bool is_infinite(Wide bits) const {
        return format_.kind == Format::Kind::ieee && (bits & tested_) == least_special_;
    }

    [[nodiscard]] bool fits_float() const {
        return format_.size <= 4 && format_.is_floating() && format_.kind != Format::Kind::exponent_only;
    }

    // With its exponent at the low end of a float's, it is off only by a power of two.
    [[nodiscard]] float as_float(Wide bits, unsigned size) const {
        const unsigned shift = 8 - format_.exponent_bits;
        const auto at_top = static_cast<int>(bits << (32 - 8 * size) % 32);
        return float_from(static_cast<unsigned>(at_top >> shift) & (0x80000000U | 0x7fffffffU >> shift)) * scale_;
    }

    [[nodiscard]] double as_double(Word bits) const {
        const unsigned spare_bits = 64 - 8 * format_.size;
        if (fits_float()) return as_float(bits, format_.size);
        if (format_.kind == Format::Kind::exponent_only) return double_from((bits + 1023 - format_.bias) << 52U);
        if (format_.kind == Format::Kind::unsigned_integer) return static_cast<double>(bits);
        if (format_.is_floating()) return double_from(bits);
        return static_cast<double>(static_cast<long long>(bits << spare_bits) >> spare_bits);
    }

private:
    Format format_;
    Wide tested_ = 0;
    Wide least_special_ = 1;
    Wide more_specials_ = 0;
    float scale_ = 1;
};

constexpr bool has_range(Depth depth) { return depth == Depth::range || depth == Depth::sketch; }
constexpr bool has_checksum(Depth depth) { return depth == Depth::checksum || depth == Depth::sketch; }

// The start of a chunk's hash. Its low bits are the signs of its elements in the sketch.
inline Word seed_of(Word chunk) { return mix(mix(1, chunk), 0); }

// Out of line, as all that is rare: the GPU's code is compiled at every start.
__attribute__((noinline)) inline Word offset_of(const Job& job, Word position, bool is_index) {
    Word offset = 0;
    for (const Job::Dimension* dimension = job.dimensions; position != 0; ++dimension) {
        const Word outer = position < dimension->size ? 0 : position / dimension->size;
        offset += (position - outer * dimension->size) * (is_index ? dimension->index_stride : dimension->stride);
        position = outer;
    }
    return offset;
}

inline Word address_of(const Job& job, Word position) {
    return job.data + job.format.size * (job.is_dense ? position : offset_of(job, position, false));
}

inline void widen_range(Tally& tally, double value) {
    const Word key = key_of(value);
    if (key > tally.greatest) tally.greatest = key;
    if (~key > tally.least_flipped) tally.least_flipped = ~key;
}

// Any chunk of any type, an element at a time.
struct ElementScanner {
    const Job& job;
    LeftoverTable leftovers;
    Tally tally{};

    // Gives what it adds to the sketch.
    __attribute__((noinline)) double take(Word chunk) {
        const Decoder<Word> decoder(job.format);
        const unsigned size = job.format.size;
        const Word seed = seed_of(chunk);
        const Word first = chunk * chunk_size;
        const Word end = first + chunk_size < job.count ? first + chunk_size : job.count;
        const Job::Dimension& inner = job.dimensions[0];
        const bool is_in_one_row = job.is_dense || first % inner.size + chunk_size <= inner.size;
        Word hash = seed;
        Word word = 0;
        Word address = 0;
        Word last_bits = 0;
        double sum = 0;
        for (unsigned index = 0; first + index != end; ++index) {
            address = index > 0 && is_in_one_row ? address + size * inner.stride : address_of(job, first + index);
            const Word bits = read(address, size);
            word |= bits << index * size % 8 * 8;
            if ((index + 1) * size % 8 == 0 || first + index + 1 == end) {
                hash = mix(hash, word);
                word = 0;
            }
            if (decoder.is_special(bits)) {
                const bool is_infinite = decoder.is_infinite(bits);
                const bool is_counted = job.is_complex && index % 2 == 1 && decoder.is_special(last_bits) &&
                                        decoder.is_infinite(last_bits) == is_infinite;
                if (!is_counted) count(is_infinite ? tally.infinities : tally.nans, first + index, address);
            } else if (has_range(job.depth)) {
                const double value = decoder.as_double(bits);
                widen_range(tally, value);
                tally.squares += value * value;
                sum += (seed >> index & 1U) != 0 ? -value : value;
            }
            last_bits = bits;
        }
        if (has_checksum(job.depth)) tally.checksum += hash;
        return sum;
    }

private:
    static Word read(Word address, unsigned size) {
        if (size == 1) return *reinterpret_cast<const unsigned char*>(address);
        if (size == 2) return *reinterpret_cast<const unsigned short*>(address);
        return size == 4 ? *reinterpret_cast<const unsigned*>(address) : *reinterpret_cast<const Word*>(address);
    }

    void count(Specials& specials, Word position, Word address) const {
        ++specials.count;
        if (job.leftovers == Job::Leftovers::noted) raise_to(leftovers.of(address), leftovers.time);
        if (job.leftovers != Job::Leftovers::tested || leftovers.of(address) < leftovers.time) ++specials.new_count;
        const Word flipped = ~(offset_of(job, position, true) >> (job.is_complex ? 1 : 0));
        if (flipped > specials.first_flipped) specials.first_flipped = flipped;
    }
};

// Takes the usual chunks quickly, and leaves the rest to an ElementScanner.
template <class Bits, Depth depth>
class ChunkScanner {
public:
    struct alignas(sizeof(Bits) == 1 ? 8 : 16) Chunk {
        Word words[sizeof(Bits)];

        [[nodiscard]] Bits operator[](unsigned index) const {
            return static_cast<Bits>(words[index * sizeof(Bits) / 8] >> index * sizeof(Bits) % 8 * 8);
        }
    };

    ChunkScanner(const Job& job, ElementScanner& rest)
        : job_(job),
          rest_(rest),
          decoder_(job.format),
          loadable_(job.has_aligned_chunks ? job.count / chunk_size : 0) {}

    [[nodiscard]] Chunk load(Word chunk) const {
        return chunk < loadable_ ? *reinterpret_cast<const Chunk*>(address_of(job_, chunk * chunk_size)) : Chunk{};
    }

    // Gives what it adds to the sketch.
    double take(Word chunk, const Chunk& content) {
        bool is_usual = chunk < loadable_;
        for (unsigned index = 0; index < chunk_size; ++index) is_usual &= !decoder_.is_special(content[index]);
        Word hash = seed_of(chunk);
        float sum = 0;
        if (has_range(depth)) is_usual = is_usual && sizeof(Bits) <= 4 && take_floats(content, hash, sum);
        if (!is_usual) return rest_.take(chunk);
        for (const Word word : content.words) hash = mix(hash, word);
        if (has_checksum(depth)) checksum_ += hash;
        return sum;
    }

    // Adds its own part to the other's tally.
    void finish() const {
        rest_.tally.checksum += checksum_;
        rest_.tally.squares += squares_;
        if (least_ > greatest_) return;
        widen_range(rest_.tally, least_);
        widen_range(rest_.tally, greatest_);
    }

private:
    // False unless they are floats, and their squares too.
    bool take_floats(const Chunk& content, Word signs, float& sum) {
        if (!decoder_.fits_float()) return false;
        float squares = 0;
        Word any_bits = 0;
        for (const Word word : content.words) any_bits |= word;
        for (unsigned index = 0; index < chunk_size; ++index) {
            const float value = decoder_.as_float(content[index], sizeof(Bits));
            least_ = value < least_ ? value : least_;
            greatest_ = value > greatest_ ? value : greatest_;
            squares += value * value;
            sum += (signs >> index & 1U) != 0 ? -value : value;
        }
        if (depth != Depth::sketch || any_bits == 0) return true;
        if (squares < 1e-30F || squares > 1e30F) return false;
        squares_ += squares;
        return true;
    }

    const Job& job_;
    ElementScanner& rest_;
    Decoder<decltype(Bits{} + 0U)> decoder_;
    Word loadable_;
    Word checksum_ = 0;
    double squares_ = 0;
    float least_ = float_from(0x7f800000U);
    float greatest_ = -least_;
};

// Calls `scan` with a number of the job's size.
template <class Scan>
void with_bits_of(const Job& job, const Scan& scan) {
    switch (job.format.size) {
        case 1: return scan(static_cast<unsigned char>(0));
        case 2: return scan(static_cast<unsigned short>(0));
        case 4: return scan(0U);
        default: return scan(Word{});
    }
}

}  // namespace pycudadbg::scan
// NOLINTEND(*-c-arrays, performance-no-int-to-ptr)
