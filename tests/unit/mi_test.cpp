#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "gdb/mi/cuda.hpp"
#include "gdb/mi/stop.hpp"

namespace pycudadbg::gdb {
namespace {

using Kind = MiRecord::Kind;

// Records from cuda-gdb 13.0 on an H100.
std::string gpu_session() { return core::read_file(TRANSCRIPTS "/cuda-gdb-13.0.mi").value_or(""); }

MiValue first_with(std::string_view key) {
    for (const MiRecord& record : MiParser().feed(gpu_session())) {
        if (!record.results[key].empty()) return record.results;
    }
    return {};
}

TEST(CudaMi, AThreadsKernelIsFoundByItsGridAndThenByItsGpu) {
    MiValue table = first_with("InfoCudaKernelsTable");
    EXPECT_EQ(kernel_of({.grid = 1}, table), 0);
    EXPECT_EQ(kernel_of({.grid = 2}, table), std::nullopt);
    table = MiParser()
                .feed(R"(^done,InfoCudaKernelsTable={body=[{kernel="4",device="0",grid="9",status="Active"},)"
                      R"({kernel="5",device="1",grid="9",status="Active"}]})"
                      "\n")
                .at(0)
                .results;
    EXPECT_EQ(kernel_of({.device = 1, .grid = 9}, table), 5);
    EXPECT_EQ(kernel_of({.device = 2, .grid = 9}, table), std::nullopt);
}

TEST(MiParser, EachKindOfRecord) {
    const auto records =
        MiParser().feed("~\"caf\\303\\251\\n\"\n7^done,a=[{b=\"1\"},\"2\"],c={}\r\n(gdb) \n&\"w\"\nnoise\n");
    const MiValue list{.name = "a", .items = {{.items = {{"b", "1"}}}, {.text = "2"}}};
    EXPECT_EQ(records, (std::vector<MiRecord>{{Kind::console, false, "café\n"},
                                              {Kind::result, true, "done", {.items = {list, {"c"}}}},
                                              {Kind::log, false, "w"},
                                              {Kind::stray, false, "noise\n"}}));
}

TEST(MiParser, AResultIsFoundAfterOutputWithNoLineEnd) {
    const auto records = MiParser().feed("unended" + std::string(mi_token) + "^done\n");
    EXPECT_EQ(records, (std::vector<MiRecord>{{Kind::stray, false, "unended\n"}, {Kind::result, true, "done"}}));
}

TEST(MiParser, AnySplitGivesTheSameRecords) {
    const std::string input = gpu_session();
    const auto expected = MiParser().feed(input);
    ASSERT_GT(expected.size(), 5U);
    EXPECT_EQ(std::ranges::count(expected, Kind::stray, &MiRecord::kind), 0);
    for (std::size_t size = 1; size < 40; ++size) {
        MiParser parser;
        std::vector<MiRecord> records;
        for (std::size_t at = 0; at < input.size(); at += size) {
            std::ranges::move(parser.feed(input.substr(at, size)), std::back_inserter(records));
        }
        EXPECT_EQ(records, expected) << "in chunks of " << size;
    }
}

TEST(MiParser, DamageCostsOnlyItsOwnLine) {
    std::mt19937 random(4);
    for (int round = 0; round < 300; ++round) {
        std::string input = gpu_session();
        for (int i = 0; i < 20; ++i) input[random() % input.size()] = "\"\\{}[],=\n"[random() % 9];
        input.resize(random() % input.size());
        EXPECT_EQ(MiParser().feed(input + "\n1^done\n").back(), (MiRecord{Kind::result, true, "done"}));
    }
}

TEST(MiParser, EndlessNestingIsRefused) {
    EXPECT_EQ(MiParser().feed("^done,a=" + std::string(1'000'000, '[') + '\n').at(0).kind, Kind::stray);
}

TEST(MiQuote, AnyBytesStayOneArgumentOnOneLine) {
    std::mt19937 random(5);
    for (int round = 0; round < 2000; ++round) {
        std::string bytes(random() % 10, '\0');
        for (char& byte : bytes) byte = static_cast<char>(random());
        EXPECT_EQ(MiParser().feed('~' + mi_quote(bytes) + '\n'),
                  (std::vector<MiRecord>{{Kind::console, false, bytes}}));
    }
}

TEST(CudaDialect, AFaultIsBlamedOnItsOwnLineNotOnFrameZeros) {
    const Stop stop = decode_stop(first_with("exception_name"));
    EXPECT_EQ(stop.kind, Stop::Kind::gpu_fault);
    EXPECT_EQ(stop.gpu, (GpuThread{0, {1, 0, 0}, {0, 0, 0}}));
    EXPECT_EQ(stop.place.line, 18);

    const auto frame = stop.culprit.value_or(core::Frame{});
    EXPECT_EQ(std::tie(frame.function, frame.line), std::tuple("scale_kernel", 14));
    EXPECT_EQ(device_source_in(R"(Line 14 of "/p/\346\240/270.cu" starts at)"), "/p/核.cu");
}

TEST(CudaDialect, KernelFramesGetTheirRealPaths) {
    const auto frames = kernel_frames(first_with("stack"));
    ASSERT_EQ(frames.size(), 1U);
    EXPECT_EQ(frames[0].file, "/p/桌面/核.cu");
}

TEST(CudaDialect, APathSurvivesItsDeviceSpelling) {
    EXPECT_EQ(core::device_spelling("桌/核.cu"), R"(\346\241\214/\346\240/270.cu)");
    for (const char* path : {"/p/a.cu", "/桌面/a.cu", "/p/核.cu", "/桌面/a核b.cu", "/a b/é.cu", "/桌面/100.cu"}) {
        EXPECT_EQ(core::from_device_spelling(core::device_spelling(path)), path);
    }
}

}  // namespace
}  // namespace pycudadbg::gdb
