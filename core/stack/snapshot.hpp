// The mixed stacks of a running process, read with no debugger.
#pragma once

#include <string>
#include <vector>

#include "core/finding.hpp"
#include "core/stack/stack.hpp"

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
};

// The process is stopped only while its stacks are walked. `user_code` is --user-code. Throws Failure if it cannot be
// traced.
ProcessSnapshot take_snapshot(ProcessId pid, const std::vector<std::string>& user_code, const FindingSink& report);

// Threads that are at the same place, in the order of each group's first. The one with the GIL stands alone.
std::vector<std::vector<const ThreadSnapshot*>> group_threads(const std::vector<ThreadSnapshot>& threads);

}  // namespace pycudadbg::core
