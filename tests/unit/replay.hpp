// Runs the engine on recorded MI, with no debugger.
#pragma once

#include <gtest/gtest.h>

#include <deque>

#include "gdb/target/process.hpp"

namespace pycudadbg::gdb {

// Answers as the debugger in a transcript did, which is a file of --log. Each command that resumes the program must be
// the transcript's next. Any other gets the answer that it got at this stop, or else earlier, or else a plain "done".
class RecordedDebugger final : public MiClient {
public:
    RecordedDebugger(const core::DebuggerProgram& program, const std::string& transcript);

    // Says what the recorded one said after the last resume. False if that has been said.
    bool play();
    void say(std::string_view lines) { receive(lines); }
    void die() { is_dead_ = true; }
    [[nodiscard]] bool was_sent(std::string_view command) const;

    [[nodiscard]] const core::DebuggerProgram& program() const override { return program_; }
    [[nodiscard]] core::ProcessId pid() const override { return core::no_process; }
    [[nodiscard]] bool is_lost() const override { return is_dead_; }
    void cancel_command() const override {}

private:
    struct Exchange {
        std::string command;
        std::string answer{};
        std::string afterwards{};
    };

    void send(std::string_view command) override;
    void wait() override { throw std::logic_error("the transcript has no answer"); }
    void require_alive() override;

    const core::DebuggerProgram& program_;
    std::vector<Exchange> exchanges_;
    std::size_t stop_ = 0;  // The first exchange since the last resume.
    std::string unplayed_;
    std::vector<std::string> sent_;
    bool is_dead_ = false;
};

// A Process whose debuggers are recordings. Its own process only stands in, and is held at its first instruction.
class Replay : public testing::Test, DebuggerSource {
protected:
    Replay();
    ~Replay() override;

    // Attaches, and lets it run. Each debugger that is started later replays the same from its start.
    void start(const std::string& transcript, bool is_cuda = false);
    // Lets the debugger say its next stops, until one is shown. Gives what was said of them.
    std::string run_to_stop();
    // A word or two for each event since the last call.
    std::string take_events();

    Attachment& attachment() { return *process->attachment(); }

    Breakpoints breakpoints;
    std::optional<Process> process;
    RecordedDebugger* debugger = nullptr;  // The last.
    int debuggers_started = 0;
    int debuggers_to_die_at_once = 0;
    View view;  // Of the last stop.

private:
    [[nodiscard]] const core::DebuggerProgram& program() const override { return program_; }
    std::unique_ptr<MiClient> start_for(core::ProcessId target, const std::vector<std::string>& first_commands,
                                        std::shared_ptr<core::Tracer>& tracer) override;
    void note(const Event& event);

    core::ProcessId pid_;
    core::DebuggerProgram program_;
    std::string transcript_;
    std::vector<std::string> events_;
    core::EventLoop loop_;
    core::PrivateFolder folder_;
    core::DebugFileLocator debug_files_{{}, {}, {}};
    core::UserCode user_code_{"/p", {}};
};

}  // namespace pycudadbg::gdb
