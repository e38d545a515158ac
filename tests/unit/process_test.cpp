#include <gtest/gtest.h>

#include "tests/unit/replay.hpp"

namespace pycudadbg::gdb {
namespace {

class ProcessStates : public Replay {
protected:
    void lose_debugger() {
        debugger->die();
        process->advance();
    }
};

TEST_F(ProcessStates, ALostDebuggerIsReplacedAndTheBreakpointIsStillHit) {
    breakpoints.add({.location = {.function = "add"}});
    start("host-steps.log");
    EXPECT_FALSE(process->has_news());

    lose_debugger();
    EXPECT_EQ(take_events(), "debugger.died");
    EXPECT_EQ(process->attachment(), nullptr);
    EXPECT_TRUE(process->has_news());

    process->advance();
    EXPECT_EQ(debuggers_started, 2);
    EXPECT_TRUE(run_to_stop().starts_with("breakpoint 1 "));
}

TEST_F(ProcessStates, HitsThatWereYetToBeIgnoredPassToTheNextDebugger) {
    breakpoints.add({.location = {.function = "add"}});
    start("host-steps.log");
    run_to_stop();
    attachment().ignore_breakpoint(1, 5);
    lose_debugger();
    process->advance();
    EXPECT_TRUE(debugger->was_sent("-break-after 2 5"));
}

TEST_F(ProcessStates, TwoThatDieAsTheyAttachAreBorneButNotThree) {
    debuggers_to_die_at_once = 2;
    start("host-steps.log");
    process->advance();
    process->advance();
    EXPECT_EQ(attachment().state(), Attachment::State::running);

    debuggers_to_die_at_once = 2;
    lose_debugger();
    process->advance();
    EXPECT_THROW(process->advance(), core::FatalError);
}

TEST_F(ProcessStates, OneThatAlwaysDiesJustAfterTakingOverIsNotReplacedForEver) {
    start("host-steps.log");
    const auto lose_many = [this] {
        for (int round = 0; round < 100; ++round) {
            lose_debugger();
            process->advance();
        }
    };
    EXPECT_THROW(lose_many(), core::FatalError);
    EXPECT_EQ(debuggers_started, 20);
}

TEST_F(ProcessStates, AnyNumberAreReplacedSoLongAsEachComesToAStop) {
    breakpoints.add({.location = {.function = "add"}});
    start("host-steps.log");
    for (int round = 0; round < 25; ++round) {
        run_to_stop();
        lose_debugger();
        process->advance();
    }
    EXPECT_EQ(breakpoints.at(1).hits, 25);
}

}  // namespace
}  // namespace pycudadbg::gdb
