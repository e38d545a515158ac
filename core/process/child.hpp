#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/process/environment.hpp"
#include "core/util/files.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

struct Command {
    Path program;
    std::vector<std::string> arguments{};
    Environment environment{};
    Path folder = "/";
};

struct ExitStatus {
    int code = 0;    // As a shell reports it: 128 + signal if one ended the process.
    int signal = 0;  // 0 if it exited by itself.
};

// "exited with status 1", "was killed by SIGSEGV".
std::string describe(ExitStatus status);
std::string signal_name(int signal);

// For what `waitpid` says of a process that has ended.
ExitStatus exit_status_of(int wait_status);

// Replaces this process with the program, or ends it as a shell would.
[[noreturn]] void become(const Path& program, std::vector<std::string> arguments);

// Owns a child process. It is killed when its owner goes, and by the kernel if the launcher dies.
class Child {
public:
    struct Setup {
        std::map<int, int> streams{};      // From the child's descriptor to the one of ours that it gets.
        std::optional<ProcessId> group{};  // The process group to join. By default, ours.
        bool own_session = false;          // Then it has no terminal.
        bool inherit_descriptors = false;  // Those that we were started with, as for `<(...)`.
        int kept_descriptor = -1;          // One more of ours, under the same number.
        bool ends_with_us = true;
    };

    // Throws std::system_error if the program cannot be executed.
    Child(const Command& command, const Setup& setup);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    [[nodiscard]] ProcessId pid() const { return pid_; }

    // Does nothing once the child is reaped, so a reused id is never signalled.
    void signal(int signal) const;

    std::optional<ExitStatus> try_wait();
    void wait() { reap(0); }
    ExitStatus kill_and_wait();

private:
    void reap(int options);

    ProcessId pid_{};
    std::optional<ExitStatus> status_;
};

// For the error that Child's constructor throws.
Finding cannot_launch(const Command& command, const std::system_error& problem);

// Runs it as a shell would, with our terminal and descriptors, and passes on the signals that are sent to us.
ExitStatus run_in_foreground(const Command& command, const std::map<int, int>& streams);

struct Answer {
    bool succeeded = false;
    std::string text;  // What it printed on both streams; on failure, after what became of it.
    bool has_timed_out = false;
};

// Runs a program that should answer at once, as to --version.
Answer ask(const Command& command, std::chrono::seconds limit = std::chrono::seconds(20));

// Runs a test in a forked copy of ourselves. False also if that is killed.
bool holds_in_child(const std::function<bool()>& test);

}  // namespace pycudadbg::core
