#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "core/binary/device_names.hpp"
#include "core/binary/fat_binary.hpp"
#include "core/binary/function_name.hpp"
#include "core/binary/symbol_table.hpp"
#include "core/binary/unwind_copy.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/bytes.hpp"

namespace pycudadbg::core {
namespace {

TEST(FunctionName, IsTheQualifiedNameAlone) {
    const std::vector<std::pair<const char*, const char*>> cases = {
        {"main", "main"},
        {"__gnu_cxx::operator-<float*, std::vector<float> >", "__gnu_cxx::operator-"},
        {"void renderCUDA<3u>(uint2 const*, float*)", "renderCUDA"},
        {"(anonymous namespace)::add(long, long)", "(anonymous namespace)::add"},
        {"std::vector<int, std::allocator<int> >::operator[](unsigned long) const", "std::vector::operator[]"},
        {"bool operator< <int>(A<int>, A<int>)", "operator<"},
        {"A::operator bool() const &", "A::operator bool"},
        {"operator new(unsigned long)", "operator new"},
        {"f(int)::{lambda(int)#1}::operator()(int) const", "f::{lambda}::operator()"},
        {"A::get() const::{lambda()#1}::operator()() const", "A::get::{lambda}::operator()"},
        {"std::pair<int, int> const& pick<(1>0)>(int) [clone .cold]", "pick"},
        {"name[abi:cxx11](int)", "name"},
        {"operators::apply(int)", "operators::apply"},
    };
    for (const auto& [signature, name] : cases) EXPECT_EQ(short_function_name(signature), name) << signature;
}

template <class T>
void put(std::string& bytes, std::size_t offset, T value) {
    std::memcpy(&bytes[offset], &value, sizeof value);
}

std::string container_with(std::uint64_t flags) {
    std::string bytes(16 + 64 + 8, '\0');
    put(bytes, 0, 0xBA55ED50U);
    put(bytes, 6, std::uint16_t{16});
    put(bytes, 8, std::uint64_t{64 + 8});
    put(bytes, 16 + 4, 64U);
    put(bytes, 16 + 8, std::uint64_t{8});
    put(bytes, 16 + 40, flags);
    return bytes;
}

TEST(FatBinary, IsDebuggableIfAnyPartIs) {
    EXPECT_EQ(classify_fat_binary(""), DeviceCode::none);
    EXPECT_EQ(classify_fat_binary(container_with(0x8011)), DeviceCode::optimized);
    EXPECT_EQ(classify_fat_binary(container_with(0x11) + std::string(8, '\0') + container_with(0x8013)),
              DeviceCode::debuggable);
}

TEST(FatBinary, ACutOffOneClaimsNothing) {
    const std::string whole = container_with(0x2);
    for (std::size_t size = 0; size < whole.size(); ++size) {
        EXPECT_EQ(classify_fat_binary(whole.substr(0, size)), DeviceCode::none) << size;
    }
}

// As ptxas and nvlink of CUDA 13.0 accept them.
TEST(DeviceTarget, RunsWhereTheToolkitSaysItDoes) {
    using enum DeviceTarget::Features;
    const std::vector<std::pair<DeviceTarget, std::vector<int>>> cases = {
        {{false, 80, baseline}, {80, 86, 89}}, {{false, 87, baseline}, {87}},
        {{false, 90, architecture}, {90}},     {{false, 100, baseline}, {100, 103}},
        {{false, 100, architecture}, {100}},   {{false, 103, family}, {103}},
        {{true, 90, architecture}, {90}},      {{true, 100, family}, {100, 103}},
        {{true, 120, family}, {120, 121}},     {{true, 100, baseline}, {100, 103, 110, 120, 121}},
    };
    for (const auto& [target, expected] : cases) {
        std::vector<int> gpus;
        for (const int gpu : {80, 86, 87, 89, 90, 100, 103, 110, 120, 121}) {
            if (target.runs_on(gpu)) gpus.push_back(gpu);
        }
        EXPECT_EQ(gpus, expected) << target.architecture;
    }
}

TEST(DeviceNames, OnlyTheNamespaceThatNvccMakesIsDropped) {
    EXPECT_EQ(without_files_namespace("_INTERNAL_76c8_4_k_cu::f(_INTERNAL_76c8_4_k_cu::Tag)"), "f(Tag)");
    EXPECT_EQ(without_files_namespace("LIB_INTERNAL_detail::f"), "LIB_INTERNAL_detail::f");
}

TEST(UnwindCopy, HasTheTableAtItsAddressAndNoSymbols) {
    PrivateFolder folder;
    const auto original = ElfFile::open("/proc/self/exe");
    const Path path = folder.reserve("copy");
    write_unwind_copy(*original, path);

    const auto copy = ElfFile::open(path);
    ASSERT_NE(copy, nullptr);
    EXPECT_EQ(copy->section(".eh_frame").address, original->section(".eh_frame").address);
    EXPECT_TRUE(copy->section(".eh_frame").bytes == original->section(".eh_frame").bytes);
    EXPECT_EQ(functions_named_like(*original, "write_unwind_copy").at(0), "pycudadbg::core::write_unwind_copy");
    EXPECT_TRUE(functions_named_like(*copy, "write_unwind_copy").empty());
}

TEST(UnwindCopy, AnExcerptHasTheEntriesThatWereAskedForAtTheirOwnAddresses) {
    PrivateFolder folder;
    const auto original = ElfFile::open("/proc/self/exe");
    const auto text = original->section(".text");
    const Path path = folder.reserve("excerpt");
    ASSERT_TRUE(write_unwind_excerpt(
        *original, {text.address + text.bytes.size() / 3, text.address + text.bytes.size() / 2}, path));

    const auto excerpt = ElfFile::open(path);
    const std::string_view table = excerpt->section(".eh_frame").bytes;
    int functions = 0;
    std::size_t offset = 0;
    for (std::size_t size = 0; offset < table.size(); offset += size) {
        size = 4 + first_of<std::uint32_t>(table.substr(offset));
        const auto common_part = first_of<std::uint32_t>(table.substr(offset + 4));
        if (common_part == 0) continue;
        ++functions;
        for (const std::size_t start : {offset, offset + 4 - common_part})
            EXPECT_EQ(table.substr(start, 20), original->section(".eh_frame").bytes.substr(start, 20));
    }
    EXPECT_EQ(std::pair(functions, offset), std::pair(2, table.size()));
}

TEST(ElfFile, ADamagedOneIsRefusedOrReadWithinItsBounds) {
    const std::string whole(ElfFile::open("/bin/true")->image());
    std::mt19937 random(2);
    int readable = 0;
    for (int round = 0; round < 300; ++round) {
        std::string image = whole;
        // The section headers are at the end.
        for (int i = 0; i < 8; ++i) image[image.size() - 1 - random() % 2000] = static_cast<char>(random());
        const auto file = ElfFile::from_image("damaged", round % 10 == 0 ? image.substr(0, random() % 200) : image);
        if (!file) continue;
        ++readable;
        EXPECT_LE(file->section(".text").bytes.size(), whole.size());
        EXPECT_EQ(exported_address(*file, "no_such_symbol"), std::nullopt);
        EXPECT_LT(function_symbol_at(*file, random() % 0x8000).size(), whole.size());
    }
    EXPECT_GT(readable, 200);
}

}  // namespace
}  // namespace pycudadbg::core
