#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "core/stack/merge.hpp"
#include "core/stack/printer.hpp"
#include "core/util/text.hpp"
#include "gdb/stack/native_frames.hpp"

namespace pycudadbg::core {
namespace {

Frame native(const char* name, std::uint64_t begin, std::uint64_t end) {
    return {.function = name, .extent = {{begin}, {end}}};
}

EvalLoop loop(std::uint64_t anchor, const char* name) { return {{anchor}, {{name, "/p/a.py", 1}}}; }

std::string names(const std::vector<Frame>& frames) {
    std::vector<std::string> all(frames.size());
    std::ranges::transform(frames, all.begin(), &Frame::function);
    return join(all, " ");
}

TEST(Merge, EachLoopGoesWhereItsAnchorIs) {
    const Stack stack = merge({.native = {native("add", 10, 20), native("inlined", 20, 30), native("eval", 20, 30),
                                          native("call", 30, 40), native("eval", 40, 50)},
                               .python = {{loop(20, "callback"), loop(49, "main")}}});
    EXPECT_EQ(names(stack.frames), "add callback inlined eval call main eval");
    EXPECT_TRUE(stack.seams.empty());
}

TEST(Merge, FramesThatCannotBePlacedAreShownApart) {
    const Stack stack = merge({.native = {native("add", 10, 20), native("eval", 20, 30)},
                               .native_complete = false,
                               .python = {{loop(25, "near"), loop(90, "far")}}});
    EXPECT_EQ(names(stack.frames), "add near eval far");
    ASSERT_EQ(stack.seams.size(), 2U);
    EXPECT_EQ(stack.seams[1].before_frame, 3U);
    EXPECT_TRUE(stack.seams[1].is_gap);
}

TEST(Merge, AppendingKeepsSeamsInPlace) {
    Stack inner{.frames = {native("kernel", 0, 0)}, .seams = {}};
    append(inner, {.frames = {native("a", 0, 0), native("b", 0, 0)}, .seams = {{1, "between"}}});
    EXPECT_EQ(inner.seams.at(0).before_frame, 2U);
}

TEST(Printer, FoldsGlueAndRepeatsButNotTheSelectedFrame) {
    const Frame glue{.language = Language::python, .function = "call", .file = "/lib/glue.py", .line = 1};
    const Frame mine{.language = Language::python, .function = "f\x1b", .file = "/p/a.py", .line = 2, .user = true};
    Stack stack{.frames = {native("abort", 0, 0), glue, glue}, .seams = {{3, "why"}}};
    stack.frames.insert(stack.frames.end(), 6, mine);
    stack.frames.insert(stack.frames.end(), 2, glue);
    EXPECT_EQ(format_stack(stack, 10, false, {.folder = "/p"}),
              "  #0   c++    abort\n"
              "       ... 2 glue frames (glue.py)\n"
              "       [why]\n"
              "  #3   python f\\x1b at a.py:2\n"
              "  #4   python f\\x1b at a.py:2\n"
              "  #5   python f\\x1b at a.py:2\n"
              "       ... 3 more of the same\n"
              "       ... 1 glue frame (glue.py)\n"
              "> #10  python call at /lib/glue.py:1\n");
}

Stack calls_on_lines(const std::vector<int>& lines) {
    Stack stack;
    for (const int line : lines) stack.frames.push_back({.function = "f", .file = "a.c", .line = line, .user = true});
    return stack;
}

TEST(Printer, FoldsMutualRecursion) {
    const std::string text = format_stack(calls_on_lines({1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 9}), 0, false, {});
    EXPECT_TRUE(text.ends_with("  #5   c++    f at a.c:2\n       ... 4 more of the same\n  #10  c++    f at a.c:9\n"))
        << text;
}

TEST(Printer, KeepsBothEndsOfARecursionWithNoPattern) {
    std::vector<int> lines(5000);
    std::iota(lines.begin(), lines.end(), 1);
    const std::string text = format_stack(calls_on_lines(lines), 0, false, {});
    EXPECT_TRUE(contains(text, "a.c:500\n       ... 4000 more frames\n  #4500 "));
    EXPECT_TRUE(text.ends_with("a.c:5000\n"));
}

TEST(Printer, GlueIsNotNamedAfterOurOwnLibraries) {
    const std::vector<Frame> frames{{.library_path = "/lib/libcuda.so.1"},
                                    {.library_path = "/lib/libpycudadbg-cuda.so"}};
    EXPECT_EQ(describe_glue(frames), "2 glue frames (libcuda)");
}

std::vector<Frame> aligned(const std::vector<std::uint64_t>& unwound,
                           const std::vector<std::pair<const char*, const char*>>& listed) {
    std::vector<MachineFrame> machine;
    machine.reserve(unwound.size());
    for (const std::uint64_t pc : unwound)
        machine.push_back({{pc}, true, {{machine.size()}, {machine.size() + 1}}, nullptr});
    std::vector<gdb::MiValue> frames;
    frames.reserve(listed.size());
    for (const auto& [address, name] : listed) {
        frames.push_back({.items = {{"addr", address}, {"func", name}, {"fullname", "/p/a.cpp"}}});
    }
    return gdb::native_frames(machine, frames, gdb::ThreadNumber{1});
}

TEST(NativeFrames, InlinedCallsShareTheirMachineFrameThroughRecursion) {
    const auto frames = aligned({1, 2, 2}, {{"0x1", "top"}, {"0x2", "in"}, {"0x2", "f"}, {"0x2", "in"}, {"0x2", "f"}});
    EXPECT_EQ(names(frames), "top in f in f");
    EXPECT_EQ(frames.at(1).extent, frames.at(2).extent);
    EXPECT_NE(frames.at(2).extent, frames.at(3).extent);
}

TEST(NativeFrames, FramesThatOnlyTheDebuggerSeesAreLeftOut) {
    EXPECT_EQ(names(aligned({1, 2}, {{"0x1", "a"}, {"0x9", "tail"}, {"0x2", "b"}})), "a b");
    EXPECT_EQ(names(aligned({1, 2, 3}, {{"0x1", "a"}, {"0x8", "garbage"}, {"0x9", "garbage"}})), "a  ");
}

}  // namespace
}  // namespace pycudadbg::core
