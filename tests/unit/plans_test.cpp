#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/replay.hpp"

namespace pycudadbg::gdb {
namespace {

using testing::StartsWith;

class Plans : public Replay {
protected:
    Breakpoint& break_in(const char* function) { return breakpoints.add({.location = {.function = function}}); }

    std::string step(StepKind kind, int count = 1) {
        attachment().step({{}, kind, count});
        return run_to_stop();
    }

    std::string resume() {
        attachment().resume();
        return run_to_stop();
    }
};

TEST_F(Plans, StepsEndInTheUsersCodeAndFinishTellsWhatWasReturned) {
    break_in("add");
    start("host-steps.log");
    EXPECT_EQ(run_to_stop(), "breakpoint 1 in add:6");
    EXPECT_EQ(step(StepKind::next), "step in add:7");
    EXPECT_EQ(step(StepKind::step), "step in twice:3");
    EXPECT_EQ(step(StepKind::finish), "step in add:7, returned 6");
    EXPECT_EQ(resume(), "breakpoint 1 in add:6");
    EXPECT_EQ(resume(), "Process N exited with status 0.");
    EXPECT_EQ(attachment().state(), Attachment::State::ended);
    EXPECT_EQ(breakpoints.at(1).hits, 2);
}

TEST_F(Plans, AStopWhereNothingHasChangedDoesNotListTheBreakpoints) {
    break_in("add");
    start("host-crash.log");
    EXPECT_EQ(run_to_stop(), "breakpoint 1 in add:6");
    EXPECT_TRUE(debugger->was_sent("-break-insert"));
    EXPECT_FALSE(debugger->was_sent("-break-list"));
}

TEST_F(Plans, AHitThatDoesNotCountYetIsPassed) {
    break_in("add").hit_condition = parse_hit_condition("2");
    start("host-crash.log");
    EXPECT_EQ(run_to_stop(), "SIGSEGV in add:8, Segmentation fault");
    EXPECT_EQ(breakpoints.at(1).hits, 1);
}

TEST_F(Plans, ALogMessageIsShownInPlaceOfAStop) {
    break_in("add").log_message = "here";
    start("host-crash.log");
    EXPECT_EQ(run_to_stop(), "here; SIGSEGV in add:8, Segmentation fault");
}

TEST_F(Plans, ATemporaryBreakpointGoesWithItsHit) {
    break_in("add").temporary = true;
    start("host-crash.log");
    EXPECT_EQ(run_to_stop(), "breakpoint 1 in add:6");
    EXPECT_TRUE(breakpoints.all().empty());
    EXPECT_TRUE(debugger->was_sent("-break-delete 2"));
}

TEST_F(Plans, ABreakpointThatIsNobodysIsPassed) {
    start("host-crash.log");
    EXPECT_EQ(run_to_stop(), "SIGSEGV in add:8, Segmentation fault");
}

TEST_F(Plans, AResumeThatFailsLateLeavesAStopToActOn) {
    break_in("add");
    start("host-crash.log");
    run_to_stop();
    attachment().resume();
    debugger->say("7315^error,msg=\"Command aborted.\"\n");
    process->advance();
    EXPECT_THAT(take_events(), StartsWith("command.failed; "));
    EXPECT_TRUE(process->is_stopped());
}

TEST_F(Plans, AFaultIsShownOnItsOwnLineAndWithItsWholePath) {
    start("gpu-fault.log", true);
    EXPECT_THAT(run_to_stop(),
                StartsWith("CUDA_EXCEPTION_4 in scale:4, Warp Illegal Instruction; The GPU names only the warp"));
    EXPECT_EQ(view.frame().file, "/p/scale.cu");
    EXPECT_EQ(view.gpu, GpuThread{});
}

TEST_F(Plans, AFaultThatIsFilteredOutIsToldOfAndPassed) {
    breakpoints.set_filters({.gpu_faults = false});
    start("gpu-fault.log", true);
    EXPECT_EQ(run_to_stop(), "GPU fault: Warp Illegal Instruction; Process N was killed by SIGKILL.");
}

}  // namespace
}  // namespace pycudadbg::gdb
