#include "gdb/control/stepper.hpp"

#include <gtest/gtest.h>

#include "tests/unit/replay.hpp"

namespace pycudadbg::gdb {
namespace {

using core::Language;

// `depth` tells one call from another.
core::Frame frame(Language language, const char* function, int line, bool is_users, std::uint64_t depth) {
    return {.language = language,
            .function = function,
            .line = line,
            .user = is_users,
            .pc = {0x1000 + depth},
            .extent = {{depth}, {depth + 1}},
            .debugger_thread = language == Language::cuda ? 0 : 1,
            .debugger_level = 0};
}

core::Frame users(const char* function, int line, std::uint64_t depth) {
    return frame(Language::native, function, line, true, depth);
}
core::Frame glue(const char* function, std::uint64_t depth) {
    return frame(Language::native, function, 5, false, depth);
}
View at(std::vector<core::Frame> frames) { return {.gpu = {}, .stack = {std::move(frames), {}}}; }

View in_kernel(int line, int thread) {
    View view = at({frame(Language::cuda, "kernel", line, true, 0), users("launch", 20, 50)});
    view.gpu = {.thread = {thread, 0, 0}};
    return view;
}

// "-exec-next in work", or "over".
std::string told(const Stepper::Move& move) {
    if (!move) return "over";
    return move->frame ? move->command + " in " + move->frame->function : move->command;
}

class Steps : public testing::Test {
protected:
    core::DebuggerProgram program{.path = {}, .is_cuda = true, .version = {}, .environment = {}};
    RecordedDebugger debugger{program, ""};
    Threads threads{debugger};
    Breakpoints breakpoints;
    core::UserCode user_code{"/p", {}};
    core::DebugFileLocator debug_files{{}, {}, {}};
    core::Libraries libraries{core::no_process, debug_files};
    Agent agent{core::no_process, breakpoints, user_code, libraries, {}};
    PatchLedger patches{libraries, user_code, core::no_process};
    EntryTraps traps{debugger, patches};
    Stepper stepper{debugger, threads, agent, traps};

    std::string begin(StepKind kind, const View& view, int count = 1) {
        stepper.begin(kind, count, view);
        return told(stepper.set_off(view));
    }
};

TEST_F(Steps, ACountTakesThatManyLines) {
    EXPECT_EQ(begin(StepKind::next, at({users("work", 1, 10)}), 2), "-exec-next in work");
    EXPECT_EQ(told(stepper.carry_on(at({users("work", 2, 10)}))), "-exec-next in work");
    EXPECT_EQ(told(stepper.carry_on(at({users("work", 3, 10)}))), "over");
}

TEST_F(Steps, GlueThatIsSteppedIntoIsLeftAndTheLineFinished) {
    EXPECT_EQ(begin(StepKind::step, at({users("work", 1, 10)})), "-exec-step in work");
    EXPECT_EQ(told(stepper.carry_on(at({glue("inner", 2), glue("push_back", 5), users("work", 1, 10)}))),
              "-exec-finish in push_back");
    EXPECT_EQ(told(stepper.carry_on(at({users("work", 1, 10)}))), "-exec-step in work");
    EXPECT_EQ(told(stepper.carry_on(at({users("work", 2, 10)}))), "over");
}

TEST_F(Steps, AStopForSomethingElseInACalleeDoesNotEndANext) {
    begin(StepKind::next, at({users("work", 1, 10)}));
    EXPECT_EQ(told(stepper.on_delay(at({glue("dlopen", 5), users("work", 1, 10)}), {})), "-exec-finish in dlopen");
}

TEST_F(Steps, AHitThatCameWithAnotherThreadsStopIsAwaited) {
    const View start = at({users("work", 1, 10)});
    const core::Address breakpoint = start.stack.frames.front().pc;
    View recursed = at({users("work", 1, 5), users("work", 1, 10)});
    recursed.stack.frames.front().pc = breakpoint;
    begin(StepKind::next, start);
    threads.note_reporter(ThreadNumber{2});
    EXPECT_EQ(told(stepper.on_delay(start, {breakpoint})), "-exec-next in work");
    EXPECT_EQ(told(stepper.on_delay(recursed, {breakpoint})), "-exec-continue");
    threads.note_reporter(ThreadNumber{1});
    EXPECT_EQ(told(stepper.on_delay(recursed, {breakpoint})), "-exec-finish in work");
}

TEST_F(Steps, FinishLeavesAKernelForItsLauncherAndPassesInnerCallsOfThat) {
    EXPECT_EQ(begin(StepKind::finish, in_kernel(3, 0)), "-exec-continue");
    EXPECT_TRUE(debugger.was_sent("-break-insert -p 1 *0x1032"));
    EXPECT_EQ(told(stepper.on_return(at({users("launch", 20, 40), users("launch", 19, 50)}))), "-exec-continue");
    EXPECT_EQ(told(stepper.on_return(at({users("launch", 20, 50)}))), "over");
}

TEST_F(Steps, AStepDoesNotEndInAnotherGpuThread) {
    EXPECT_EQ(begin(StepKind::next, in_kernel(9, 0)), "-exec-next in kernel");
    EXPECT_EQ(told(stepper.carry_on(in_kernel(2, 32))), "-exec-continue");
}

TEST_F(Steps, WhatCannotBeSteppedIsRefused) {
    EXPECT_THROW(begin(StepKind::next, at({})), core::RequestError);
    EXPECT_THROW(begin(StepKind::next, at({frame(Language::python, "main", 1, true, 0)})), core::RequestError);
    View alone = in_kernel(3, 0);
    alone.stack.frames.pop_back();
    EXPECT_THROW(begin(StepKind::finish, alone), core::RequestError);
}

TEST(FrameIds, AFrameIsFoundAgainWhenInlinedCallsHaveComeBeforeIt) {
    const FrameId caller = at({glue("inner", 5), users("work", 1, 10)}).frame_id(1);
    EXPECT_EQ(at({glue("inlined", 5), glue("inner", 5), users("work", 1, 10)}).index_of(caller), 2U);
    const FrameId outer = at({glue("inner", 5), users("work", 1, 10)}).frame_id(0);
    EXPECT_EQ(at({glue("inlined", 5), glue("inner", 5), users("work", 1, 10)}).index_of(outer), 1U);
    const View view = at({glue("inner", 5), users("work", 1, 10)});
    EXPECT_EQ(view.index_of({view.thread_id()}), 1U);
    EXPECT_THROW(static_cast<void>(view.index_of(view.frame_id(2))), core::RequestError);
}

}  // namespace
}  // namespace pycudadbg::gdb
