// The mixed stacks of a running process, read with no debugger.
#pragma once

#include <string>
#include <vector>

#include "core/ptrace/freeze.hpp"
#include "core/stack/merge.hpp"
#include "core/stack/user_code.hpp"
#include "core/util/finding.hpp"

namespace pycudadbg::core {

struct ThreadSnapshot {
    OsThreadId id{};
    std::string name;
    bool holds_gil = false;
    Stack stack;
};

struct ProcessSnapshot {
    ProcessId pid{};
    std::string command_line;
    std::vector<ThreadSnapshot> threads;
    std::optional<int> rank{};
};

struct WalkedThread {
    OsThreadId id{};
    std::optional<MachineStack> machine{};
    PythonStack python{};
    bool holds_gil = false;
};

// Takes snapshots in two steps, so that the process need be stopped only for the first.
class StackSurvey {
public:
    StackSurvey(ProcessId pid, const UserCode& user_code, const std::vector<Path>& symbol_files,
                const FindingSink& report);

    [[nodiscard]] ProcessId pid() const { return pid_; }
    [[nodiscard]] const Libraries& libraries() const { return libraries_; }
    [[nodiscard]] const std::optional<PythonRuntime>& python() const { return python_; }

    std::vector<WalkedThread> walk(const std::vector<FrozenThread>& threads, const Memory& memory);
    [[nodiscard]] ProcessSnapshot describe(std::vector<WalkedThread> threads) const;

private:
    ProcessId pid_;
    const UserCode& user_code_;
    DebugFileLocator debug_files_;
    Libraries libraries_;
    std::optional<PythonRuntime> python_;
};

// The process is stopped only while its stacks are walked. `user_code` is --user-code. Throws FatalError if it cannot
// be traced.
ProcessSnapshot take_snapshot(ProcessId pid, const std::vector<std::string>& user_code, const FindingSink& report);

// Threads that are at the same place, in the order of each group's first. The one with the GIL stands alone.
std::vector<std::vector<const ThreadSnapshot*>> group_threads(const std::vector<ThreadSnapshot>& threads);

// Processes whose threads are at the same Python lines and lines of the user's. The smallest groups are first.
std::vector<std::vector<const ProcessSnapshot*>> group_processes(const std::vector<ProcessSnapshot>& processes);

}  // namespace pycudadbg::core
