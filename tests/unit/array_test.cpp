#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "core/array/dispatch_keys.hpp"
#include "core/array/tally.hpp"
#include "core/array/walk.hpp"
#include "core/array/whole_array.hpp"
#include "core/util/expression.hpp"
#include "gdb/values/value_text.hpp"

namespace pycudadbg::core {
namespace {

// Each 8-byte word holds its own index.
class CountingMemory final : public Memory {
public:
    [[nodiscard]] bool read(Address from, std::span<std::byte> out) const override {
        for (std::size_t at = 0; at < out.size(); at += 8) {
            const std::uint64_t index = (from.value + at) / 8;
            std::memcpy(&out[at], &index, std::min<std::size_t>(8, out.size() - at));
        }
        return from.value + out.size() <= (1U << 30U);
    }
};

// It starts at address 0.
class HeldMemory final : public Memory {
public:
    template <class T>
    explicit HeldMemory(const std::vector<T>& values)
        : bytes_(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)) {}

    [[nodiscard]] bool read(Address from, std::span<std::byte> out) const override {
        return bytes_.copy(reinterpret_cast<char*>(out.data()), out.size(), from.value) == out.size();
    }

private:
    std::string bytes_;
};

Array row_of(std::string_view type, std::size_t count) {
    Array array{
        .element = element_type_named(type), .shape = {static_cast<std::int64_t>(count)}, .strides = {}, .data = {}};
    array.make_contiguous();
    return array;
}

template <class T>
std::string summary_of(std::string_view type, const std::vector<T>& values, Encoding encoding = {}) {
    Array array = row_of(type, values.size());
    array.encoding = encoding;
    return summarize(array, HeldMemory(values));
}

std::string decoded(std::string_view type, std::uint64_t bits) {
    return element_text(element_type_named(type), reinterpret_cast<const char*>(&bits));
}

TEST(Elements, SmallFloatsAtTheirEdges) {
    EXPECT_EQ(decoded("__half", 0x7bff), "65504");
    EXPECT_EQ(decoded("float16", 0x0001), "5.9604645e-08");
    EXPECT_EQ(decoded("c10::Half", 0x8000), "-0");
    EXPECT_EQ(decoded("float16", 0xfe00), "nan");
    EXPECT_EQ(decoded("bfloat16", 0xc049), "-3.140625");
    EXPECT_EQ(decoded("bfloat16", 0x7f80), "inf");
    EXPECT_EQ(decoded("float8_e4m3fn", 0x7e), "448");
    EXPECT_EQ(decoded("float8_e4m3fn", 0x7f), "nan");
    EXPECT_EQ(decoded("float8_e5m2", 0x7b), "57344");
    EXPECT_EQ(decoded("c10::Float8_e4m3fnuz", 0x7f), "240");
    EXPECT_EQ(decoded("float8_e4m3fnuz", 0x80), "nan");
    EXPECT_EQ(decoded("c10::Float8_e5m2fnuz", 0xff), "-57344");
    EXPECT_EQ(decoded("__nv_fp8_e8m0", 0x80), "2");
    EXPECT_EQ(decoded("float8_e8m0fnu", 0xff), "nan");
    EXPECT_EQ(decoded("complex32", 0xc000'3c00), "1-2j");
}

TEST(Elements, IntegersKeepEveryDigit) {
    EXPECT_EQ(decoded("int8", 0xff), "-1");
    EXPECT_EQ(decoded("long", (1ULL << 63U) + 1), "-9223372036854775807");
    EXPECT_EQ(decoded("uint64", ~0ULL), "18446744073709551615");
    EXPECT_EQ(decoded("complex64", 0xc0000000'3f800000), "1-2j");
}

TEST(Arrays, AnyStridesGiveEachElementOnceAtItsPlace) {
    std::mt19937 random(1);
    const CountingMemory memory;
    for (int round = 0; round < 300; ++round) {
        Array array{.element = element_type_named("int64"), .shape = {}, .strides = {}, .data = {1U << 29U}};
        // In some rounds it is too wide to be read in one piece.
        const std::int64_t unit = round % 100 == 0 ? 8 << 19 : 8;
        for (auto axes = random() % 4; axes > 0; --axes) {
            array.shape.push_back(static_cast<std::int64_t>(random() % 4));
            array.strides.push_back((static_cast<std::int64_t>(random() % 11) - 5) * unit);
        }
        std::vector<std::string> visited(static_cast<std::size_t>(array.count()));
        for_each_element(array, memory, [&](std::int64_t index, const char* bytes) {
            visited.at(static_cast<std::size_t>(index)) += element_text(array.element, bytes);
        });
        ASSERT_EQ(visited, element_texts(array, memory, 0, array.count())) << "round " << round;

        std::vector<std::string> batched;
        for_each_batch(array, memory, [&](std::span<const char> elements) {
            for (std::size_t at = 0; at < elements.size(); at += 8)
                batched.push_back(element_text(array.element, &elements[at]));
        });
        ASSERT_TRUE(std::ranges::is_permutation(batched, visited)) << "round " << round;
    }
}

void expect_same_as_one_by_one(const Array& array, const Memory& memory) {
    Tally expected;
    long double sum = 0;
    long double magnitudes = 0;
    for_each_element(array, memory, [&](std::int64_t /*index*/, const char* bytes) {
        const long double value = element_value(array.element, bytes);
        if (!std::isfinite(value))
            return static_cast<void>(++(std::isnan(value) ? expected.nans : expected.infinities));
        sum += value;
        magnitudes += std::abs(value);
        expected.least = std::min(expected.least, value);
        expected.greatest = std::max(expected.greatest, value);
    });
    const auto exact_figures = [](const Tally& of) {
        return std::tuple(of.nans, of.infinities, of.least, std::signbit(of.least), of.greatest,
                          std::signbit(of.greatest));
    };
    const Tally tally = tally_elements(array, memory);
    EXPECT_EQ(exact_figures(tally), exact_figures(expected));
    EXPECT_LE(std::abs(tally.sum.value() - sum), magnitudes * 1e-15L);
}

TEST(Tally, AnyTypeAndViewGivesWhatItsElementsDoOneByOne) {
    std::mt19937 random(2);
    std::vector<std::uint32_t> any_bits(batch_bytes);
    std::ranges::generate(any_bits, std::ref(random));
    std::vector<float> ordinary(batch_bytes);
    std::ranges::generate(ordinary, [&] { return std::normal_distribution<float>()(random); });
    std::vector<float> zeros(batch_bytes);
    std::ranges::generate(zeros, [&] { return random() % 2 == 0 ? 0.0F : -0.0F; });
    const std::array memories{HeldMemory(any_bits), HeldMemory(ordinary), HeldMemory(zeros)};

    for (const char* type :
         {"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float8_e4m3fn",
          "float8_e5m2", "float8_e8m0fnu", "float16", "bfloat16", "float32", "float64"}) {
        for (std::size_t round = 0; round < 12; ++round) {
            SCOPED_TRACE(std::string(type) + ", round " + std::to_string(round));
            Array array = row_of(type, 0);
            const auto size = static_cast<std::int64_t>(array.element.size);
            const auto step = static_cast<std::int64_t>(round < memories.size() ? 1 : random() % 3);
            const auto columns = static_cast<std::int64_t>(1 + random() % 50);
            const auto gap = static_cast<std::int64_t>(round < memories.size() ? 0 : random() % 3);
            // Some more than one batch.
            array.shape = {static_cast<std::int64_t>(batch_bytes) / size / columns + 2, columns};
            array.strides = {columns * step * size + gap, step * size};
            array.encoding = {.is_big_endian = round % 4 == 3, .is_negated = round % 5 == 4};
            expect_same_as_one_by_one(array, memories.at(round % memories.size()));
        }
    }
}

TEST(Tally, ANumberThatIsNotFiniteIsFoundAnywhereInABatch) {
    const std::size_t count = batch_bytes / sizeof(float) + 3;
    for (const float special : {NAN, HUGE_VALF, -HUGE_VALF}) {
        for (const std::size_t place : {0UL, 1UL, 2UL, 3UL, count - 4, count - 3, count - 1}) {
            std::vector<float> values(count, 2);
            values[place] = special;
            EXPECT_EQ(summary_of("float32", values), "count=" + std::to_string(count) + " min=2 max=2 mean=2 " +
                                                         (std::isnan(special) ? "nan=1 inf=0" : "nan=0 inf=1"));
        }
    }
}

TEST(Tally, LargeTermsThatCancelLeaveTheSmallOnes) {
    for (int power = 0; power < 100; ++power) {
        std::vector<float> values(batch_bytes / sizeof(float));
        values[0] = std::ldexp(1.0F, power);
        values[4] = std::nextafter(1.0F, 2.0F);
        values[8] = -values[0];
        EXPECT_EQ(tally_elements(row_of("float32", values.size()), HeldMemory(values)).sum.value(), values[4]) << power;
    }
}

TEST(Tally, SumsMayBeTooLargeForTheirType) {
    EXPECT_EQ(summary_of("float64", std::vector(5, 1.5e308)),
              "count=5 min=1.5e+308 max=1.5e+308 mean=1.5e+308 nan=0 inf=0");
    EXPECT_EQ(summary_of("uint64", std::vector(3, ~0ULL)),
              "count=3 min=18446744073709551615 max=18446744073709551615 mean=1.844674e+19 nan=0 inf=0");
    EXPECT_EQ(summary_of("uint16", std::vector<std::uint16_t>(100'000, 65535)),
              "count=100000 min=65535 max=65535 mean=65535 nan=0 inf=0");
    EXPECT_EQ(summary_of("longdouble", std::vector{1e4000L, 3.0L, -1e4000L, HUGE_VALL}),
              "count=4 min=-1e+4000 max=1e+4000 mean=1 nan=0 inf=1");
}

TEST(Tally, IsOfTheElementsAndNotOfWhatIsStored) {
    EXPECT_EQ(summary_of<std::int16_t>("int16", {0x0100, 0x0300}, {.is_big_endian = true, .is_negated = true}),
              "count=2 min=-3 max=-1 mean=-2 nan=0 inf=0");
    EXPECT_EQ(summary_of<float>("float32", {1, -4}, {.is_negated = true}), "count=2 min=-1 max=4 mean=1.5 nan=0 inf=0");
}

TEST(Arrays, WhatCannotBeReadIsNeverShownAsNumbers) {
    const CountingMemory memory;
    Array array{.element = element_type_named("int64"), .shape = {2}, .strides = {8}, .data = {1U << 30U}};
    EXPECT_EQ(describe(array, {memory}), "array(shape=[2], dtype=int64, device=cpu) <unreadable>");
    EXPECT_THROW(summarize(array, memory), RequestError);
    array = {.element = array.element, .shape = {2}, .strides = {8}, .data = {8}, .device = "cuda:0"};
    EXPECT_EQ(describe(array, {memory}), "array(shape=[2], dtype=int64, device=cuda:0)");
    array.shape = {1LL << 40, 1LL << 40};
    array.strides = {0, 0};
    EXPECT_FALSE(array.is_plausible());
}

std::uint64_t keys(std::initializer_list<int> numbers) {
    std::uint64_t bits = 0;
    for (const int number : numbers) bits |= 1ULL << number;
    return bits;
}

TEST(DispatchKeys, AreFoundWhereverAVersionOfPyTorchHasThem) {
    // Bit 32 is Conjugate in 2.7, and Negative in 2.13.
    EXPECT_TRUE(read_dispatch_keys(keys({0, 15, 32, 35, 37, 40}))->encoding.is_conjugated);
    EXPECT_TRUE(read_dispatch_keys(keys({0, 16, 32, 34, 36, 39}))->encoding.is_negated);
    // A jagged tensor has one more key for autograd.
    EXPECT_FALSE(read_dispatch_keys(keys({0, 15, 25, 27, 35, 37, 38, 40}))->encoding.is_conjugated);
    // On a GPU, in inference mode.
    EXPECT_TRUE(read_dispatch_keys(keys({1, 16, 32, 48}))->encoding.is_conjugated);
    EXPECT_TRUE(read_dispatch_keys(keys({1, 16, 32, 47}))->encoding.is_negated);
    // In a version that is not known, only a tensor with no such keys can be trusted.
    EXPECT_TRUE(read_dispatch_keys(keys({1, 15, 45})));
    EXPECT_FALSE(read_dispatch_keys(keys({1, 15, 33, 45})));
}

TEST(ValueText, BracesInQuotesAreText) {
    EXPECT_EQ(gdb::members_of(R"({a = "},\"", b = {1, 2}, c = 44 ','})"),
              (std::vector<std::string_view>{R"(a = "},\"")", "b = {1, 2}", "c = 44 ','"}));
    EXPECT_EQ(gdb::members_of("{v = std::vector of length 1, capacity 1 = {7}, capacity = 2}").size(), 2);
}

TEST(ValueText, OnlyPlainExpressionsAreEvaluatedTwice) {
    for (const char* plain : {"*(values + 1)", "a.b->c[2]", "((float*)raw)[1]"})
        EXPECT_TRUE(core::is_repeatable(plain)) << plain;
    for (const char* other : {"*p++", "a[i = 1]", "next ()", "t.data_ptr<float>()"})
        EXPECT_FALSE(core::is_repeatable(other)) << other;
}

}  // namespace
}  // namespace pycudadbg::core
