#include <gtest/gtest.h>

#include "core/cuda/preprocessed_source.hpp"
#include "core/util/text.hpp"
#include "gdb/kernels/condition_traps.hpp"
#include "gdb/target/reach.hpp"

namespace pycudadbg {
namespace {

using namespace std::chrono_literals;

// The source with @ where a statement goes for that line, or with ? where it goes as a lone body.
std::string marked(std::string_view source, int line, bool starts_function = false) {
    const core::PreprocessedSource text("# 1 \"/k.cu\"\n" + std::string(source), "/");
    std::vector<core::PreprocessedSource::Insertion> insertions;
    for (const auto& spot : text.spots_for({"/k.cu", line, starts_function})) insertions.push_back({spot, "X"});
    const std::string result = core::replace_all(core::replace_all(text.with(insertions), " { X } ", "@"),
                                                 " if (true) { X goto __pycudadbg_1; } else __pycudadbg_1: ", "?");
    return std::string(core::trim(result.substr(result.find('\n'))));
}

// Each case is a source that has its mark on the line that is asked for.
TEST(PreprocessedSource, AStatementGoesWhereABreakpointWouldStop) {
    for (const std::string expected : {
             "void f() {\n@int a;\n}",
             "void f() {\na();\n@b(); c();\n}",
             "void f() {\nif (a)\n?b();\nelse c();\n}",
             "void f() {\nif (a) b();\nelse ?c();\n}",
             "void f() {\nif (a) {\n} else ?if (b) {\n}\n}",
             "void f() {\nif (a) {\n} else {\n}\n@b();\n}",
             "void f() {\nfor (;;)\n?for (;;) a();\n}",
             "void f() {\nif constexpr (a) {\n}\n@b();\n}",
             "void f() {\nswitch (a) {\ncase B::c: @d();\n}\n}",
             "void f() {\nagain:\n@a();\n}",
             "void f() {\ndo {\n@a();\n} while (b);\n}",
             "void f() {\na();\n@}",
             "void f() {\nauto g = [&](int a) -> int {\n@return a;\n};\n}",
             "void f() {\nint a[] = {1, '}', 1'000};\n@b(\"{\\\"\", R\"x()\" { )x\");\n}",
             "void f() {\n#pragma unroll\n@for (;;) {}\n}",
             "namespace n { struct S {\nS() : a{1} {\n@b();\n}\n}; }",
             "struct S {\nint f() const { @return 1; }\n};",
         }) {
        const auto mark = expected.find_first_of("@?");
        const int line = 1 + static_cast<int>(std::count(expected.begin(), expected.begin() + mark, '\n'));
        EXPECT_EQ(marked(std::string(expected).erase(mark, 1), line), expected);
    }
}

TEST(PreprocessedSource, ASignatureMeansTheStartOfItsBody) {
    EXPECT_EQ(marked("template <class T>\nvoid f(T a,\nT b)\n{\na = b;\n}", 2),
              "template <class T>\nvoid f(T a,\nT b)\n{\n@a = b;\n}");
    EXPECT_EQ(marked("void f() {\nauto g = [](int a) { b(); };\n}", 2, true),
              "void f() {\nauto g = [](int a) { @b(); };\n}");
}

TEST(PreprocessedSource, NothingGoesInTheMiddleOfAStatement) {
    for (const std::string source :
         {"void f() { a = b +\nc;\nd();\n}", "void f() { for (a;\nb; c)\n{}\n}", "void f() { int a[] = {\n1,\n};\n}"})
        EXPECT_EQ(marked(source, 2), source);
}

TEST(PreprocessedSource, MacrosAreThoseBeforeTheSpot) {
    const core::PreprocessedSource text("# 1 \"/k.cu\"\n#define A 1\nvoid f() {\na();\n}\n#undef A\n", "/");
    EXPECT_EQ(text.macros_at(text.spots_for({"/k.cu", 3}).at(0)), "#define A 1\n");
}

TEST(DeviceModule, PtxHasItsKernelsVariablesAndLines) {
    const core::DeviceModule module(
        ".global .align 4 .b8 table[8] = {1};\n.visible .entry _Z1kPi(\n{\n\t.loc\t1 7 3\n}\n\t.file\t1 "
        "\"/gone/k.cu\"\n");
    EXPECT_EQ(module.symbols(), (std::set<std::string>{"_Z1kPi", "table"}));
    EXPECT_EQ(module.kernels_reaching(module.find_line("k.cu", 5).at(0)), module.kernels());
    EXPECT_TRUE(module.find_line("k.cu", 8).empty());
    EXPECT_EQ(module.kernels_calling("k").size(), 1);
}

class Traps : public testing::Test {
protected:
    using Order = call_log::ConditionTrap::Order;

    Traps() {
        traps.share(memory);
        traps.add({1, "a"});
        traps.add({2, "b"});
        traps.sync();
        memory[0][3].waiting_lanes = 5;
        memory[0][3].grid = 40'000;
        memory[1][0].waiting_lanes = 8;
    }

    std::set<int> wanted{1, 2};
    call_log::ConditionTraps memory{};
    gdb::ConditionTraps traps{[this](const auto& test) { return wanted.contains(test.breakpoint); }};
};

TEST_F(Traps, AWarpWaitsUntilItIsLetGo) {
    traps.sync();
    const auto first = traps.waiting_warp().value();
    EXPECT_EQ(std::tuple(first.breakpoint, first.member.device, first.member.grid, first.lanes),
              std::tuple(1, 3, 40'000, 5));
    traps.let_go(first);
    EXPECT_EQ(traps.waiting_warp().value().breakpoint, 2);
    traps.let_go(traps.waiting_warp().value());
    EXPECT_FALSE(traps.waiting_warp());
    EXPECT_FALSE(traps.take_trap());
}

TEST_F(Traps, ATrapForABreakpointThatHasGoneIsOursButNoHit) {
    traps.order_trap(traps.waiting_warp().value());
    EXPECT_EQ(memory[0][3].order, Order::trap);
    wanted.clear();
    traps.sync();
    EXPECT_TRUE(traps.take_trap());
    EXPECT_FALSE(traps.waiting_warp());
}

TEST_F(Traps, AWarpTrapsOnceForEachOrder) {
    traps.order_trap(traps.waiting_warp().value());
    EXPECT_TRUE(traps.take_trap());
    EXPECT_EQ(memory[0][3].order, Order::wait);
    EXPECT_EQ(traps.waiting_warp().value().lanes, 5);
    EXPECT_FALSE(traps.take_trap());
}

TEST_F(Traps, AWarpThatWasPassedDoesNotWaitAgain) {
    EXPECT_EQ(traps.let_waiting_pass(), wanted);
    traps.sync();
    EXPECT_EQ(memory[0][3].order, Order::wait);
    EXPECT_FALSE(traps.waiting_warp());
}

TEST(GpuDrain, TheDebuggerLeavesOnlyAfterTwoIdleLooksInARow) {
    gdb::GpuDrain drain;
    const gdb::GpuDrain::Clock::time_point start{1h};
    drain.advance(start);
    EXPECT_TRUE(drain.holds_launches());
    EXPECT_FALSE(drain.on_look(true, start));
    EXPECT_FALSE(drain.on_look(true, start + 10ms));
    EXPECT_FALSE(drain.on_look(false, start + 100ms));
    EXPECT_FALSE(drain.on_look(true, start + 200ms));
    EXPECT_TRUE(drain.on_look(true, start + 300ms));
}

TEST(GpuDrain, ALookCountsOnlyIfLaunchesHaveBeenHeldSince) {
    gdb::GpuDrain drain;
    const gdb::GpuDrain::Clock::time_point start{1h};
    drain.advance(start);
    EXPECT_FALSE(drain.on_look(true, start));
    drain.cancel();
    EXPECT_FALSE(drain.holds_launches());
    drain.advance(start + 100ms);
    EXPECT_FALSE(drain.on_look(true, start + 100ms));
}

TEST(GpuDrain, AGpuThatStaysBusyHasItsLaunchesBackForAWhile) {
    gdb::GpuDrain drain;
    const gdb::GpuDrain::Clock::time_point start{1h};
    std::vector<bool> holds;
    for (const auto time : {0ms, 900ms, 1100ms, 3000ms, 5000ms}) {
        drain.advance(start + time);
        holds.push_back(drain.holds_launches());
    }
    EXPECT_EQ(holds, (std::vector{true, true, false, false, true}));
}

TEST(Linger, ADebuggerThatIsSoonWantedAgainStaysThroughSuchAGap) {
    gdb::Linger linger;
    const gdb::Linger::Clock::time_point start{1h};
    linger.on_return(start);
    EXPECT_TRUE(linger.is_over(start + 50ms));
    linger.on_leaving();
    linger.on_return(start + 2s);
    EXPECT_FALSE(linger.is_over(start + 4s));
    linger.observe(1, start + 4s);
    EXPECT_FALSE(linger.is_over(start + 6s));
    EXPECT_TRUE(linger.is_over(start + 8s));
    linger.on_leaving();
    linger.on_return(start + 1min);
    EXPECT_TRUE(linger.is_over(start + 1min + 50ms));
}

}  // namespace
}  // namespace pycudadbg
