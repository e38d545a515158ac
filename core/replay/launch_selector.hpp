// How a user names one launch of a program.
#pragma once

#include "core/cuda/attribution.hpp"
#include "core/jit/jit_notes.hpp"
#include "core/launch/invocation.hpp"

namespace pycudadbg::core {

struct LaunchSelector {
    std::string kernel;  // A glob.
    Path file{};         // Any tail of a path. Empty for any line.
    int line = 0;
    std::uint64_t hit = 1;
    std::optional<std::uint32_t> graph{};  // These two are as in call_log::LaunchChoice.
    std::uint32_t replay = 0;
    std::optional<int> rank{};

    // By its symbol, or its name with or without its scopes, template arguments and parameters.
    [[nodiscard]] bool matches_kernel(const std::string& symbol) const;
    // For a stack in which the user's frames are marked. Its innermost such line counts.
    [[nodiscard]] bool matches_line_of(const Stack& stack) const;

    // As `capture` takes them, quoted for a shell.
    [[nodiscard]] std::string as_options() const;
};

struct WatchedProcess {
    const CallLogReader& log;
    const UserCode& user_code;
    const JitNotes& jit;
    const Invocation& invocation;
    std::optional<int> rank;
};

// The one that would choose this launch if the program ran as it has. Empty unless it is known which launch it was.
// `kernel` is its symbol, or else its name. Without a `sequence`, no wait has succeeded since the launch.
std::string capture_command_for(const std::string& kernel, const Candidate& launch, const WatchedProcess& process,
                                std::optional<std::uint64_t> sequence = std::nullopt);

}  // namespace pycudadbg::core
