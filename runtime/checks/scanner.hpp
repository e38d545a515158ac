// One thread's share of a scan. The CPU and the GPU run this same code.
#pragma once

#include "runtime/checks/scan_job.hpp"

// NOLINTBEGIN(*-c-arrays, performance-no-int-to-ptr)
namespace pycudadbg::scan {

// Each processor has its own of these. The first is atomic.
void raise_to(Word& word, Word value);
float lesser(float one, float other);
float greater(float one, float other);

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
inline Word dealt(Word chunk) { return chunk ^ (static_cast<unsigned>(chunk / sketch_size) * 0x9e3779b9U >> 29U); }
static_assert(sketch_size == 1U << (32 - 29));

inline float float_from(unsigned bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

constexpr bool has_range(Depth depth) { return depth == Depth::range || depth == Depth::sketch; }
constexpr bool has_checksum(Depth depth) { return depth == Depth::checksum || depth == Depth::sketch; }

// The start of a chunk's hash. It also gives the weights of its elements in the sketch.
inline Word seed_of(Word chunk) { return mix(chunk * 0x9e3779b97f4a7c15ULL >> 29U, chunk + 1); }

// From 1 to 2, with either sign. With signs alone, a swap of two neighbours would often cancel.
inline double weight_of(Word seed, unsigned index) {
    return double_from(Word{(static_cast<unsigned>(seed >> 4 * index) & 0x800f0000U) | 0x3ff00000U} << 32U);
}

// In memory, or in row-major order. `Position` is a type that can hold the job's count.
template <class Position>
Word offset_of(const Job& job, Position position, bool is_index) {
    Word offset = 0;
    for (const Job::Dimension* dimension = job.dimensions; position != 0; ++dimension) {
        const auto size = static_cast<Position>(dimension->size);
        const Position outer = position < size ? 0 : position / size;
        offset += (position - outer * size) * (is_index ? dimension->index_stride : dimension->stride);
        position = outer;
    }
    return offset;
}

// With its exponent at the low end of a float's, a narrower one is off only by a power of two.
class FloatDecoder {
public:
    explicit FloatDecoder(Format format)
        : shift_((8U - format.exponent_bits) % 32),
          scale_(float_from(static_cast<unsigned>(254 - format.bias) << 23U)) {}

    // Its bits are at the top.
    float operator()(unsigned bits) const {
        const auto moved = static_cast<unsigned>(static_cast<int>(bits) >> shift_);
        return float_from(moved & (0x80000000U | 0x7fffffffU >> shift_)) * scale_;
    }

private:
    unsigned shift_;
    float scale_;
};

// Of the formats that have a sign, the magnitudes from this one up are special.
inline Word least_special_of(Format format) {
    const Word magnitude = ~Word{} >> (65 - 8 * format.size);
    return format.kind == Format::Kind::ieee ? magnitude ^ magnitude >> format.exponent_bits : magnitude;
}

inline void widen_range(Tally& tally, double value) {
    const Word key = key_of(value);
    if (key > tally.greatest) tally.greatest = key;
    if (~key > tally.least_flipped) tally.least_flipped = ~key;
}

// The chunks of one thread: those of every `step`th turn. They all go to one part of the sketch, which is kept as the
// first of the share's tally.
struct Share {
    Word first;
    Word end;
    Word step;
};

// Any chunk of any type, an element at a time.
class ElementScanner {
public:
    ElementScanner(const Job& job, LeftoverTable leftovers) : job_(job), leftovers_(leftovers) {}

    void take(Word chunk) {
        const unsigned size = job_.format.size;
        const Word seed = seed_of(chunk);
        const Word first = chunk * chunk_size;
        const unsigned count = job_.count - first < chunk_size ? job_.count - first : chunk_size;
        const Job::Dimension& inner = job_.dimensions[0];
        const bool is_in_one_row = job_.is_dense || first % inner.size + chunk_size <= inner.size;
        Word hash = seed;
        Word word = 0;
        Word address = 0;
        Class last = Class::finite;
        for (unsigned index = 0; index != count; ++index) {
            address = index > 0 && is_in_one_row ? address + size * inner.stride : address_of(first + index);
            const Word bits = read(address, size);
            word |= bits << index * size % 8 * 8;
            if ((index + 1) * size % 8 == 0 || index + 1 == count) {
                hash = mix(hash, word);
                word = 0;
            }
            const Class now = classify(bits);
            const bool is_counted = job_.is_complex && index % 2 == 1 && now == last;
            if (now == Class::finite && has_range(job_.depth)) take_value(value_of(bits), weight_of(seed, index));
            if (now != Class::finite && !is_counted) take_special(now, first + index, address);
            last = now;
        }
        if (has_checksum(job_.depth)) tally.checksum += hash;
    }

    Tally tally{};

private:
    enum class Class { finite, infinity, nan };

    [[nodiscard]] Word address_of(Word position) const {
        return job_.data + job_.format.size * (job_.is_dense ? position : offset_of(job_, position, false));
    }

    static Word read(Word address, unsigned size) {
        if (size == 1) return *reinterpret_cast<const unsigned char*>(address);
        if (size == 2) return *reinterpret_cast<const unsigned short*>(address);
        return size == 4 ? *reinterpret_cast<const unsigned*>(address) : *reinterpret_cast<const Word*>(address);
    }

    [[nodiscard]] Class classify(Word bits) const {
        const Format format = job_.format;
        if (!format.has_signed_specials()) {
            const Word nan = format.kind == Format::Kind::unsigned_zero ? 0x80 : 0xff;
            return format.is_floating() && bits == nan ? Class::nan : Class::finite;
        }
        const Word magnitude = bits & ~Word{} >> (65 - 8 * format.size);
        if (magnitude < least_special_) return Class::finite;
        return format.kind == Format::Kind::ieee && magnitude == least_special_ ? Class::infinity : Class::nan;
    }

    [[nodiscard]] double value_of(Word bits) const {
        const Format format = job_.format;
        const unsigned spare_bits = 64 - 8 * format.size;
        switch (format.kind) {
            case Format::Kind::unsigned_integer: return static_cast<double>(bits);
            case Format::Kind::signed_integer:
                return static_cast<double>(static_cast<long long>(bits << spare_bits) >> spare_bits);
            case Format::Kind::exponent_only: return double_from((bits + 1023 - format.bias) << 52U);
            default: return format.size == 8 ? double_from(bits) : FloatDecoder(format)(bits << spare_bits >> 32U);
        }
    }

    void take_value(double value, double weight) {
        widen_range(tally, value);
        tally.squares += value * value;
        tally.sketch[0] += value * weight;
    }

    void take_special(Class kind, Word position, Word address) {
        if (job_.leftovers == Job::Leftovers::noted) raise_to(leftovers_.of(address), leftovers_.time);
        const bool is_new = job_.leftovers != Job::Leftovers::tested || leftovers_.of(address) < leftovers_.time;
        const Word flipped = ~(offset_of(job_, position, true) >> (job_.is_complex ? 1 : 0));
        const auto add_to = [&](Specials& specials) {
            ++specials.count;
            specials.new_count += is_new ? 1 : 0;
            if (flipped > specials.first_flipped) specials.first_flipped = flipped;
        };
        kind == Class::nan ? add_to(tally.nans) : add_to(tally.infinities);
    }

    const Job& job_;
    LeftoverTable leftovers_;
    Word least_special_ = least_special_of(job_.format);
};

// Whole chunks, if none has anything special.
template <class Bits, Depth depth>
class ChunkScanner {
public:
    struct alignas(sizeof(Bits) == 1 ? 8 : 16) Chunk {
        Word words[sizeof(Bits)];
    };

    explicit ChunkScanner(const Job& job) : job_(job), decoder_(job.format) {
        if (job.format.is_floating()) to_sign_ = signs - least_special_of(job.format) * lanes;
    }

    [[nodiscard]] Chunk load(Word chunk) const {
        const Word first = chunk * chunk_size;
        const Word offset = job_.is_dense ? first : offset_of(job_, static_cast<unsigned>(first), false);
        return *reinterpret_cast<const Chunk*>(job_.data + sizeof(Bits) * offset);
    }

    void take(Word chunk, const Chunk& content) {
        const Word seed = seed_of(chunk);
        Word hash = seed;
        for (const Word word : content.words) {
            carries_ |= (word & ~signs) + to_sign_;
            hash = mix(hash, word);
        }
        if (has_checksum(depth)) checksum_ += hash;
        if constexpr (has_range(depth) && sizeof(Bits) <= 4) {
            const bool is_top_of_float = sizeof(Bits) == 4 || (sizeof(Bits) == 2 && job_.format.exponent_bits == 8);
            is_top_of_float ? take_values<true>(content, seed) : take_values<false>(content, seed);
        }
    }

    [[nodiscard]] bool has_met_special() const { return (carries_ & signs) != 0; }

    [[nodiscard]] Tally tally() const {
        Tally tally{};
        tally.checksum = checksum_;
        tally.squares = squares_;
        tally.sketch[0] = sum_;
        if (least_ > greatest_) return tally;
        tally.greatest = key_of(greatest_);
        tally.least_flipped = ~key_of(least_);
        return tally;
    }

private:
    static constexpr unsigned width = 8 * sizeof(Bits);
    static constexpr Word lanes = ~Word{} / static_cast<Bits>(~Bits{});  // The lowest bit of each element.
    static constexpr Word signs = lanes << (width - 1);

    template <bool is_top_of_float>
    void take_values(const Chunk& content, Word seed) {
        for (unsigned index = 0; index < chunk_size; ++index) {
            const auto bits = static_cast<Bits>(content.words[index * width / 64] >> index * width % 64);
            const unsigned at_top = static_cast<unsigned>(bits) << (32 - width);
            const float value = is_top_of_float ? float_from(at_top) : decoder_(at_top);
            least_ = lesser(least_, value);
            greatest_ = greater(greatest_, value);
            if (depth != Depth::sketch) continue;
            const double wide = value;
            squares_ += wide * wide;
            sum_ += wide * weight_of(seed, index);
        }
    }

    const Job& job_;
    FloatDecoder decoder_;
    Word to_sign_ = 0;  // Added to a special magnitude, it carries into the sign.
    Word carries_ = 0;
    Word checksum_ = 0;
    double squares_ = 0;
    double sum_ = 0;
    float least_ = float_from(0x7f800000U);
    float greatest_ = -least_;
};

// The plain ones go from the end, as that is still in the cache. The start then is, for the next operation.
inline Word chunk_at(Word turn, Word plain, Depth depth) {
    const Word chunk = turn < plain ? (plain - 1 - turn) ^ (sketch_size - 1) : turn;
    return depth == Depth::sketch ? dealt(chunk) : chunk;
}

// How many of the first chunks a ChunkScanner can take.
inline Word count_plain_chunks(const Job& job) {
    const Format format = job.format;
    const bool is_known = format.is_floating()
                              ? format.has_signed_specials() && (format.size <= 4 || !has_range(job.depth))
                              : !has_range(job.depth);
    return is_known && job.has_aligned_chunks ? job.count / chunk_size / sketch_size * sketch_size : 0;
}

// False if one has anything special.
template <class Bits, Depth depth>
bool scan_plain_chunks(const Job& job, Share share, Word plain, Tally& tally) {
    constexpr unsigned loads_in_flight = sizeof(Bits) <= 2 ? 4 : 8 / sizeof(Bits);
    using Scanner = ChunkScanner<Bits, depth>;
    Scanner scanner(job);
    for (Word turn = share.first; turn < share.end; turn += loads_in_flight * share.step) {
        typename Scanner::Chunk loaded[loads_in_flight];  // NOLINT(*-member-init)
        for (unsigned load = 0; load < loads_in_flight; ++load) {
            if (const Word own = turn + load * share.step; own < share.end)
                loaded[load] = scanner.load(chunk_at(own, plain, depth));
        }
        for (unsigned load = 0; load < loads_in_flight; ++load) {
            if (const Word own = turn + load * share.step; own < share.end)
                scanner.take(chunk_at(own, plain, depth), loaded[load]);
        }
    }
    if (!scanner.has_met_special()) tally = scanner.tally();
    return !scanner.has_met_special();
}

// The job has one of the two depths.
template <Depth one, Depth other>
Tally scan_share(const Job& job, Share share, LeftoverTable leftovers) {
    const Word plain = count_plain_chunks(job);
    const Share quick{share.first, share.end < plain ? share.end : plain, share.step};
    Tally tally{};
    const auto scan_as = [&](auto bits) {
        return job.depth == one ? scan_plain_chunks<decltype(bits), one>(job, quick, plain, tally)
                                : scan_plain_chunks<decltype(bits), other>(job, quick, plain, tally);
    };
    const unsigned size = job.format.size;
    const bool were_plain = size == 1   ? scan_as(static_cast<unsigned char>(0))
                            : size == 2 ? scan_as(static_cast<unsigned short>(0))
                            : size == 4 ? scan_as(0U)
                                        : scan_as(Word{});
    if (were_plain && plain * chunk_size == job.count) return tally;

    ElementScanner rest(job, leftovers);
    rest.tally = tally;
    const Word skipped = were_plain && quick.end > share.first ? (quick.end - share.first - 1) / share.step + 1 : 0;
    for (Word turn = share.first + skipped * share.step; turn < share.end; turn += share.step) {
        if (const Word chunk = chunk_at(turn, plain, job.depth); chunk < job.chunks()) rest.take(chunk);
    }
    return rest.tally;
}

// A tally is merged a word at a time.
inline constexpr unsigned words_in_tally = sizeof(Tally) / sizeof(Word);
inline constexpr unsigned first_word_of_sketch = words_in_tally - sketch_size;

enum class Merge { add, add_reals, greatest };

constexpr Merge merge_of(unsigned word) {
    constexpr unsigned words_in_specials = sizeof(Specials) / sizeof(Word);
    if (word < 2 * words_in_specials) return word % words_in_specials == 2 ? Merge::greatest : Merge::add;
    if (word >= first_word_of_sketch - 1) return Merge::add_reals;
    return word == first_word_of_sketch - 2 ? Merge::add : Merge::greatest;
}

inline Word merged(Merge merge, Word one, Word other) {
    if (merge == Merge::add_reals) return bits_of(double_from(one) + double_from(other));
    if (merge == Merge::add) return one + other;
    return one > other ? one : other;
}

}  // namespace pycudadbg::scan
// NOLINTEND(*-c-arrays, performance-no-int-to-ptr)
