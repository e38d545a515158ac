#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "core/process/child.hpp"
#include "core/process/environment.hpp"
#include "core/process/private_folder.hpp"
#include "core/util/finding.hpp"

namespace pycudadbg::core {

// A debugger that has been seen to start.
struct DebuggerProgram {
    Path path;
    bool is_cuda = false;
    std::string version;      // For cuda-gdb, that of its CUDA.
    Environment environment;  // Its own: what is meant for the program would break it.
};

inline constexpr std::chrono::seconds default_debugger_patience{30};

// How long a debugger may take to start, or sit idle on a request. Fails if PYCUDADBG_DEBUGGER_TIMEOUT is not valid.
std::chrono::seconds debugger_patience();

// `choice` is auto, gdb, cuda-gdb or a path. The preferred comes first.
std::vector<std::string> debugger_candidates(const std::string& choice, const Environment& program_environment);

// Starts a program that may be a debugger, and gives its banner or what went wrong.
using DebuggerTrial = std::function<Answer(const Path&, const Environment&)>;
Answer ask_for_version(const Path& path, const Environment& environment);

std::variant<DebuggerProgram, Finding> find_debugger(const std::string& name, const Environment& program_environment,
                                                     PrivateFolder& folder,
                                                     const DebuggerTrial& trial = ask_for_version);

// Fails with a finding if none starts.
DebuggerProgram choose_debugger(const std::string& choice, const Environment& program_environment,
                                PrivateFolder& folder, const FindingSink& report, const DebuggerTrial& trial);

}  // namespace pycudadbg::core
