#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/crash/job_report.hpp"

namespace pycudadbg::core {
namespace {

using Kind = Incident::Kind;

Incident of_rank(int rank, Kind kind, std::int64_t time, int line, std::string detail = {}) {
    Incident incident{.kind = kind, .detail = std::move(detail), .rank_count = 6, .time_ns = time};
    incident.process.rank = rank;
    incident.stack.frames = {
        {.language = Language::python, .function = "train", .file = "/p/a.py", .line = line, .user = true}};
    return incident;
}

std::vector<std::set<int>> ranks_in(const JobReport& report) {
    std::vector<std::set<int>> ranks(report.groups.size());
    std::ranges::transform(report.groups, ranks.begin(), &RankGroup::ranks);
    return ranks;
}

TEST(CrashReports, ARankThatOnlyHeardOfAnothersEndIsNotTheFirstFailure) {
    const std::vector incidents = {of_rank(0, Kind::exception, 1, 7, "RuntimeError: Connection closed by peer 2"),
                                   of_rank(1, Kind::exception, 2, 7, "RuntimeError: Connection closed by peer 0"),
                                   of_rank(2, Kind::signal, 3, 5), of_rank(4, Kind::terminated, 4, 7)};
    const JobReport report = fold_ranks(incidents);
    EXPECT_EQ(report.first_failure, &incidents[2]);
    EXPECT_EQ(ranks_in(report), (std::vector<std::set<int>>{{2}, {4}, {0, 1}}));
    EXPECT_EQ(report.silent_ranks, (std::set{3, 5}));
}

TEST(CrashReports, InAHangNobodyIsBlamedAndTheOddOneComesFirst) {
    const std::vector incidents = {of_rank(0, Kind::hang, 1, 7), of_rank(1, Kind::hang, 2, 7),
                                   of_rank(2, Kind::hang, 3, 9)};
    const JobReport report = fold_ranks(incidents);
    EXPECT_EQ(report.first_failure, nullptr);
    EXPECT_EQ(ranks_in(report), (std::vector<std::set<int>>{{2}, {0, 1}}));
}

TEST(CrashReports, ARanksCrashCountsForMoreThanItsEarlierHang) {
    const std::vector incidents = {of_rank(0, Kind::hang, 1, 7), of_rank(0, Kind::signal, 2, 9)};
    EXPECT_EQ(fold_ranks(incidents).first_failure, &incidents[1]);
}

TEST(CrashReports, ARankThatWasStartedAgainEndsTheRunBefore) {
    std::vector incidents = {of_rank(0, Kind::signal, 20, 5), of_rank(1, Kind::terminated, 21, 7),
                             of_rank(0, Kind::exit, 40, 5)};
    incidents[0].run_start_ns = 10;
    incidents[1].run_start_ns = 11;
    incidents[2].run_start_ns = 30;
    EXPECT_EQ(keep_latest_run(incidents), 2U);
    EXPECT_EQ(incidents.at(0).kind, Kind::exit);
}

TEST(CrashReports, AReportReadsBackAsItWasWritten) {
    for (const Kind kind : {Kind::signal, Kind::gpu_fault, Kind::hang, Kind::exception, Kind::exit, Kind::terminated}) {
        const Incident written = of_rank(3, kind, 12, 5, "naïve \"text\"\n");
        const Incident read = incident_from(Json::parse(json_text(report_json(written))));
        EXPECT_EQ(std::tie(read.kind, read.detail, read.time_ns, read.process.rank),
                  std::tie(kind, written.detail, written.time_ns, written.process.rank));
        EXPECT_EQ(report_json(read), report_json(written));
    }
    EXPECT_THROW(incident_from(Json::array()), Json::exception);
}

TEST(Incident, AReportOfTheFirstReleaseOpensWhole) {
    const Json report = Json::parse(R"json({
        "reason": "cuda-fault", "signal": "CUDA_EXCEPTION_12", "detail": "Warp Assert", "pid": 7, "tid": 7,
        "cuda": {"block": [1, 0, 0], "thread": [6, 0, 0]},
        "frames": [{"language": "cuda", "function": "poke", "file": "/p/a.cu", "line": 6, "user": true}],
        "kernel": {"name": "_Z4pokev", "grid": [4, 1, 1], "block": [64, 1, 1]}, "proved": true,
        "candidates": [{"launch": "poke<<<(4,1,1), (64,1,1)>>>", "count": 9, "frames": []}],
        "command": "python a.py", "host": "node1", "time_ns": 2, "project": "/p", "run_start_ns": 1, "ranks": 0})json");
    const Json read = report_json(incident_from(report));
    for (const auto& [key, value] : report.items()) EXPECT_EQ(read.at(key), value) << key;
    EXPECT_EQ(read.at("thread_proved"), true);
}

TEST(JobReport, OfRanksThatHangTheOneWithAnotherKernelDiffersWhereverTheHostsAre) {
    std::vector<Incident> incidents;
    for (int rank = 0; rank < 4; ++rank) {
        incidents.push_back(of_rank(rank, Kind::hang, rank, 10 + rank));
        incidents.back().running_kernels = {{RunningKernel{{rank == 2 ? "spin" : "ncclDevKernel_AllReduce"}, {}}}};
    }
    EXPECT_EQ(fold_ranks(incidents).odd_rank, 2);
    incidents.resize(3);
    incidents.erase(incidents.begin());
    EXPECT_EQ(fold_ranks(incidents).odd_rank, std::nullopt);
}

}  // namespace
}  // namespace pycudadbg::core
