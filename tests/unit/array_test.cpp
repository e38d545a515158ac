#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "core/array/dispatch_keys.hpp"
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
    }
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
