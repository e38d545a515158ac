#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/replay/checks.hpp"
#include "core/replay/launch_selector.hpp"
#include "core/replay/launch_sources.hpp"
#include "core/replay/output_comparison.hpp"
#include "core/replay/reachable_memory.hpp"

namespace pycudadbg::core {
namespace {

using testing::ElementsAre;
using testing::Optional;

constexpr std::uint64_t base = 0x7f00'0000'0000;
constexpr std::uint64_t mebibyte = 1U << 20U;

struct Made {
    const char* kind;
    std::uint64_t offset;
    std::uint64_t size;
    bool was_freed = false;
};

AllocationMap map_of(const std::vector<Made>& allocations) {
    Json saved = {{"is_whole", true}, {"stacks", Json::array({Json::array()})}, {"allocations", Json::array()}};
    for (const Made& made : allocations) {
        saved["allocations"].push_back(
            {{"start", base + made.offset}, {"size", made.size}, {"kind", made.kind}, {"time", 0}, {"allocated", 0}});
        if (made.was_freed) saved["allocations"].back()["freed"] = 0;
    }
    return AllocationMap::from_json(saved);
}

std::string pointer_to(std::uint64_t offset) { return std::string(bytes_of(base + offset)); }

using Extent = std::pair<std::uint64_t, std::uint64_t>;  // An offset and a size.

std::vector<Extent> extents_in(ReachableMemory& memory) {
    std::vector<Extent> extents(memory.buffers().size());
    std::ranges::transform(memory.buffers(), extents.begin(), [](const CapturedBuffer& buffer) {
        return Extent{buffer.start.value - base, buffer.size};
    });
    return extents;
}

std::optional<AddressRange> find_nothing(Address /*address*/) { return std::nullopt; }

TEST(ReachableMemory, APointerBringsInItsTensorAndNotTheRestOfThePool) {
    const AllocationMap map = map_of(
        {{"device", 0, 20 * mebibyte}, {"pytorch", 512, 1024}, {"pytorch", 4096, 512}, {"device", 64 * mebibyte, 100}});
    ReachableMemory memory(map, {}, {});
    memory.follow_arguments("odd" + pointer_to(600), find_nothing);
    memory.follow_pointers(pointer_to(64 * mebibyte + 99) + pointer_to(64 * mebibyte + 100) + pointer_to(512),
                           {base + 512});
    EXPECT_THAT(extents_in(memory), ElementsAre(Extent{512, 1024}, Extent{64 * mebibyte, 100}));
}

TEST(ReachableMemory, ATensorCanLieAcrossMappingsOfWhichOnlyItsOwnAreKept) {
    const AllocationMap map = map_of({{"mapped", 0, 2 * mebibyte},
                                      {"mapped", 2 * mebibyte, 2 * mebibyte},
                                      {"mapped", 4 * mebibyte, 2 * mebibyte},
                                      {"pytorch", mebibyte, 2 * mebibyte}});
    ReachableMemory memory(map, {}, {});
    memory.follow_arguments(pointer_to(mebibyte), find_nothing);
    EXPECT_THAT(extents_in(memory), ElementsAre(Extent{mebibyte, 2 * mebibyte}));
    EXPECT_EQ(memory.regions().size(), 2);
}

TEST(ReachableMemory, PointersToVariablesAreNotedAndUnseenMemoryIsAskedAbout) {
    const AllocationMap map = map_of({});
    ReachableMemory memory(map, {}, {{CapturedBuffer::Kind::variable, {base}, 16}});
    const auto locate = [](Address address) { return std::optional(AddressRange{address, address + 32}); };
    EXPECT_THAT(memory.follow_arguments(pointer_to(4096) + pointer_to(8), locate), ElementsAre(8));
    EXPECT_THAT(extents_in(memory), ElementsAre(Extent{0, 16}, Extent{4096, 32}));
}

TEST(ReachableMemory, BuffersCoverEveryPointerAndNeverOverlap) {
    std::mt19937_64 chance(7);  // NOLINT(cert-msc*): it is to repeat
    for (int round = 0; round < 50; ++round) {
        std::vector<Made> made = {{"device", 0, mebibyte}, {"device", 3 * mebibyte, mebibyte}};
        for (int block = 0; block < 12; ++block)
            made.push_back({"pytorch", chance() % (4 * mebibyte), 1 + chance() % mebibyte, true});
        const AllocationMap map = map_of(made);
        ReachableMemory memory(map, {}, {});
        const std::array offsets = {chance() % mebibyte, chance() % mebibyte, 3 * mebibyte + chance() % mebibyte};
        for (const std::uint64_t offset : offsets) memory.follow_arguments(pointer_to(offset), find_nothing);
        memory.add_margins();

        auto extents = extents_in(memory);
        std::ranges::sort(extents);
        for (std::uint64_t end = 0; const auto& [start, size] : extents) {
            EXPECT_GE(start, std::exchange(end, start + size));
            EXPECT_TRUE(end <= mebibyte || (start >= 3 * mebibyte && end <= 4 * mebibyte));
        }
        for (const std::uint64_t offset : offsets)
            EXPECT_TRUE(
                std::ranges::any_of(extents, [&](const Extent& each) { return offset - each.first < each.second; }));
    }
}

BufferDifference difference_for(const char* type, std::uint64_t offset, const std::array<float, 4>& replayed) {
    const CapturedLaunch launch{.kernel = "k", .parameters = {{0, 8, type, "out"}}, .arguments = pointer_to(offset)};
    BufferComparison comparison(launch, {CapturedBuffer::Kind::reached, {base}, 32});
    const std::array<float, 4> captured = {0, 1, 2, 3};
    comparison.add(bytes_of(captured), bytes_of(captured));
    comparison.add(bytes_of(captured), bytes_of(replayed));
    return comparison.difference().value_or(BufferDifference{});
}

TEST(OutputComparison, ElementsAreCountedFromTheArgumentAndByTheirBits) {
    const BufferDifference found = difference_for("float volatile*", 24, {-0.0F, 1, NAN, 3.5F});
    EXPECT_EQ(std::tie(found.type, found.elements, found.count, found.first, found.first_replayed, found.largest,
                       found.not_finite),
              std::tuple("float32", 8, 3, -2, "-0", 0.5, 1));
}

TEST(OutputComparison, WithNoTypeThereAreOnlyBytes) {
    const BufferDifference found = difference_for("void*", 0, {0, 1, 2, 4});
    EXPECT_EQ(std::tie(found.type, found.count, found.first, found.largest), std::tuple("", 1, 30, std::nullopt));
}

TEST(LaunchSources, ParametersAreNamedByTheKernelsOneDefinition) {
    const std::string source = R"(
        __global__ void scale(float*, int, int);  // It is defined below: __global__ void scale(int x) {
        template <class T> static __global__ void __launch_bounds__(128, 2)
        scale(Pair<T, Pair<int, int>> values /* in, out */, const int sizes[2],
              int count) {})";
    EXPECT_THAT(parameter_names_in(source, "_ZN3ops5scaleEPfii"), Optional(ElementsAre("values", "sizes", "count")));
    EXPECT_EQ(parameter_names_in(source, "scale_more"), std::nullopt);
    EXPECT_EQ(parameter_names_in(source + source, "scale"), std::nullopt);
}

TEST(LaunchSelector, AKernelIsMatchedByAnyOfItsNames) {
    const std::string symbol = "_ZN3ops5scaleIfEEvPT_";
    for (const char* name :
         {"scale", "ops::scale", "sca*", "*<float>*", "void ops::scale<float>(float*)", symbol.c_str()})
        EXPECT_TRUE(LaunchSelector{name}.matches_kernel(symbol)) << name;
    for (const char* name : {"cale", "ops", "scale_", "*<int>*"})
        EXPECT_FALSE(LaunchSelector{name}.matches_kernel(symbol)) << name;
}

TEST(SanitizerVerdict, ItsCountAndItsWordsAreKept) {
    const SanitizerVerdict verdict =
        read_sanitizers_verdict("racecheck",
                                "========= COMPUTE-SANITIZER\n"
                                "========= Error: Race reported between Write access at race+0x50\n"
                                "=========     and Read access at race+0x70 [4 hazards]\n"
                                "========= \n"
                                "========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)\n");
    EXPECT_EQ(verdict.problems, 1);
    EXPECT_EQ(verdict.report,
              "Error: Race reported between Write access at race+0x50\n    and Read access at race+0x70 [4 hazards]\n");
}

}  // namespace
}  // namespace pycudadbg::core
