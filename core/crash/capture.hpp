// All that can be learnt of a process in the moment that it is held.
#pragma once

#include <nlohmann/json.hpp>
#include <set>

#include "core/stack/snapshot.hpp"
#include "core/util/json.hpp"

namespace pycudadbg::core {

// A thread that is waiting in the crash handler.
struct Crash {
    int signal = 0;  // 0 for a sanitizer's error.
    OsThreadId thread{};
    Address details;  // A protocol::Crash.
};

struct Capture {
    ProcessSnapshot process;  // A thread that has crashed is first, and its stack starts where it did.
    std::string detail;       // What the signal means.
    std::string core_file;
    std::optional<Json> allocations{};  // Of the GPU, as an AllocationMap saves them.
    std::set<Path> generated_sources{};
};

enum class Depth { stacks, core_file };

// Where ptrace is refused, the reason is reported, and only a thread that has crashed is seen.
Capture capture(StackSurvey& survey, const UserCode& user_code, const std::optional<Crash>& crash, Depth depth,
                const FindingSink& report);

}  // namespace pycudadbg::core
