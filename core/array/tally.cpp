#include "core/array/tally.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <span>
#include <type_traits>
#include <vector>

#include "core/array/walk.hpp"

namespace pycudadbg::core {
namespace {

using Batch = std::span<const char>;

void widen_range(Tally& tally, long double least, long double greatest) {
    if (least < tally.least) tally.least = least;
    if (greatest > tally.greatest) tally.greatest = greatest;
}

void add_number(Tally& tally, long double value, std::int64_t times = 1) {
    if (!std::isfinite(value)) return static_cast<void>((std::isnan(value) ? tally.nans : tally.infinities) += times);
    tally.sum.add(value * times);
    widen_range(tally, value, value);
}

template <class Number>
void add_one_by_one(Tally& tally, Batch batch) {
    for (std::size_t at = 0; at < batch.size(); at += sizeof(Number)) add_number(tally, bits_as<Number>(&batch[at]));
}

// `count` is a type of its own where it is known beforehand, as only then is the loop given vector instructions.
template <class Stored, bool is_boolean>
void add_so_many_integers(Tally& tally, const char* bytes, auto count) {
    using Sum = std::conditional_t<sizeof(Stored) <= 2, std::int32_t,
                                   std::conditional_t<sizeof(Stored) == 4, std::int64_t, __int128_t>>;
    static_assert(batch_bytes <= 1 << 16, "or a sum may overflow");
    Stored least = std::numeric_limits<Stored>::max();
    Stored greatest = std::numeric_limits<Stored>::min();
    Sum sum = 0;
    for (std::size_t i = 0; i < count; ++i) {
        auto value = bits_as<Stored>(bytes + i * sizeof(Stored));
        if constexpr (is_boolean) value = value != 0 ? 1 : 0;
        least = std::min(least, value);
        greatest = std::max(greatest, value);
        sum += value;
    }
    // A long double may be too short for the whole.
    const Sum low_part = sum & 0xffff;
    tally.sum.add(static_cast<long double>(sum - low_part));
    tally.sum.add(static_cast<long double>(low_part));
    widen_range(tally, least, greatest);
}

template <class Stored, bool is_boolean = false>
void add_integers(Tally& tally, Batch batch) {
    constexpr std::integral_constant<std::size_t, batch_bytes / sizeof(Stored)> full;
    if (batch.size() == batch_bytes) return add_so_many_integers<Stored, is_boolean>(tally, batch.data(), full);
    add_so_many_integers<Stored, is_boolean>(tally, batch.data(), batch.size() / sizeof(Stored));
}

// The compiler may not reorder a sum of floats by itself, so their vectors are spelled out.
using TwoDoubles [[gnu::vector_size(16)]] = double;
using TwoCounts [[gnu::vector_size(16)]] = std::int64_t;
using FourFloats [[gnu::vector_size(16)]] = float;
using FourDoubles [[gnu::vector_size(32)]] = double;
using FourWords [[gnu::vector_size(16)]] = std::uint32_t;

// Two tallies side by side, made with no branch. A comparison of vectors gives -1 for true.
struct TwoTallies {
    TwoCounts nans{};
    TwoCounts finites{};
    TwoDoubles least{HUGE_VAL, HUGE_VAL};
    TwoDoubles greatest{-HUGE_VAL, -HUGE_VAL};
    CompensatedSum<TwoDoubles> sum;

    void add(TwoDoubles values) {
        // NOLINTBEGIN(misc-redundant-expression)
        const TwoDoubles zero_or_nan = values - values;
        nans -= values != values;
        // NOLINTEND(misc-redundant-expression)
        const auto is_finite = zero_or_nan == 0;
        finites -= is_finite;
        sum.add(is_finite ? values : TwoDoubles{});
        const TwoDoubles finite_or_nan = values + zero_or_nan;
        least = finite_or_nan < least ? finite_or_nan : least;
        greatest = finite_or_nan > greatest ? finite_or_nan : greatest;
    }
};

// For a batch that has one.
template <class Float>
Float first_zero(Batch batch) {
    while (bits_as<Float>(batch.data()) != 0) batch = batch.subspan(sizeof(Float));
    return bits_as<Float>(batch.data());
}

template <class Float>
void widen_range_by_batch(Tally& tally, Batch batch, double least, double greatest) {
    if (least < tally.least) tally.least = least == 0 ? first_zero<Float>(batch) : least;
    if (greatest > tally.greatest) tally.greatest = greatest == 0 ? first_zero<Float>(batch) : greatest;
}

template <class Float>
void add_floats(Tally& tally, Batch batch) {
    const std::size_t pairs = batch.size() / (2 * sizeof(Float));
    TwoTallies both;
    for (std::size_t i = 0; i < pairs; ++i) {
        const char* pair = &batch[2 * i * sizeof(Float)];
        both.add(TwoDoubles{bits_as<Float>(pair), bits_as<Float>(pair + sizeof(Float))});
    }
    const bool has_overflowed = !std::isfinite(both.sum.lost[0] + both.sum.lost[1]);
    if (has_overflowed) return add_one_by_one<Float>(tally, batch);

    const std::int64_t nans = both.nans[0] + both.nans[1];
    tally.nans += nans;
    tally.infinities += static_cast<std::int64_t>(2 * pairs) - nans - both.finites[0] - both.finites[1];
    for (const double term : {both.sum.rounded[0], both.sum.rounded[1], both.sum.lost[0], both.sum.lost[1]})
        tally.sum.add(term);
    widen_range_by_batch<Float>(tally, batch, std::min(both.least[0], both.least[1]),
                                std::max(both.greatest[0], both.greatest[1]));
    add_one_by_one<Float>(tally, batch.subspan(2 * pairs * sizeof(Float)));
}

// Most batches of float32 are finite, and so alike in size that doubles add them with no rounding at all.
void add_float32(Tally& tally, Batch batch) {
    if (batch.size() != batch_bytes) return add_floats<float>(tally, batch);
    constexpr FourFloats infinite{HUGE_VALF, HUGE_VALF, HUGE_VALF, HUGE_VALF};
    FourFloats least = infinite;
    FourFloats greatest = -infinite;
    FourFloats finest = infinite;
    TwoDoubles front_sums{};
    TwoDoubles back_sums{};
    for (std::size_t at = 0; at < batch_bytes; at += sizeof(FourFloats)) {
        const auto values = bits_as<FourFloats>(&batch[at]);
        least = least < values ? least : values;
        greatest = greatest > values ? greatest : values;
        // One step below the magnitude. For a zero that is a NaN, which the comparison passes over.
        const auto below = std::bit_cast<FourFloats>((std::bit_cast<FourWords>(values) & 0x7fffffffU) - 1);
        finest = below < finest ? below : finest;
        const auto wide = __builtin_convertvector(values, FourDoubles);
        front_sums += TwoDoubles{wide[0], wide[1]};
        back_sums += TwoDoubles{wide[2], wide[3]};
    }
    const std::array sums{front_sums[0], front_sums[1], back_sums[0], back_sums[1]};
    constexpr double spare_range = 1 << (std::numeric_limits<double>::digits - std::numeric_limits<float>::digits);
    constexpr std::size_t terms = batch_bytes / sizeof(FourFloats);
    for (std::size_t i = 0; i < sums.size(); ++i) {
        const double largest = std::max(-least[i], greatest[i]);
        const bool is_exact = std::isfinite(sums[i]) && largest * terms <= finest[i] * spare_range;
        if (!is_exact) return add_floats<float>(tally, batch);
    }
    for (std::size_t i = 0; i < sums.size(); ++i) {
        tally.sum.add(sums[i]);
        widen_range_by_batch<float>(tally, batch, least[i], greatest[i]);
    }
}

// A small float has few patterns of bits, so they are counted, and only then given their meanings.
template <class Bits>
Tally tally_patterns(const Array& array, const Memory& memory) {
    // Neighbours have counters of their own, or in a run of equal elements each would wait for the one before.
    constexpr std::size_t ways = 4;
    std::vector<std::int64_t> counters(ways << (8 * sizeof(Bits)));
    std::vector<std::size_t> in_order_met;
    for_each_batch(array, memory, [&](Batch batch) {
        std::int64_t* const counts = counters.data();
        const std::size_t count = batch.size() / sizeof(Bits);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < count; ++i) {
            const std::size_t counter = ways * bits_as<Bits>(&batch[i * sizeof(Bits)]) + i % ways;
            if (counts[counter]++ == 0) [[unlikely]]
                in_order_met.push_back(std::size_t{counter});
        }
    });
    Tally tally;
    for (const std::size_t counter : in_order_met) {
        const auto bits = static_cast<Bits>(counter / ways);
        add_number(tally, element_value(array.element, reinterpret_cast<const char*>(&bits)), counters[counter]);
    }
    return tally;
}

using Adder = void (*)(Tally&, Batch);

template <class Signed>
Adder integer_adder(ElementType::Kind kind) {
    return kind == ElementType::Kind::signed_integer ? add_integers<Signed>
                                                     : add_integers<std::make_unsigned_t<Signed>>;
}

Adder adder_for(const ElementType& type) {
    if (type.kind == ElementType::Kind::boolean) return add_integers<std::uint8_t, true>;
    if (type.kind == ElementType::Kind::floating) {
        if (type.size == sizeof(float)) return add_float32;
        return type.size == sizeof(double) ? add_floats<double> : add_one_by_one<long double>;
    }
    switch (type.size) {
        case 1: return integer_adder<std::int8_t>(type.kind);
        case 2: return integer_adder<std::int16_t>(type.kind);
        case 4: return integer_adder<std::int32_t>(type.kind);
        default: return integer_adder<std::int64_t>(type.kind);
    }
}

}  // namespace

Tally tally_elements(const Array& array, const Memory& memory) {
    if (array.element.is_small_float())
        return array.element.size == 1 ? tally_patterns<std::uint8_t>(array, memory)
                                       : tally_patterns<std::uint16_t>(array, memory);
    Tally tally;
    for_each_batch(array, memory, [&, add = adder_for(array.element)](Batch batch) { add(tally, batch); });
    return tally;
}

}  // namespace pycudadbg::core
