// The part of the call log for `capture`. At the chosen launch the interposer lends the driver to the launcher: the
// launching thread makes whatever calls it is told to, and the launcher does the rest.
#pragma once

#include <optional>

#include "runtime/shared/launch_log.hpp"

namespace pycudadbg::call_log {

// Which of the launches that match is wanted. The launcher says which kernels and Python stacks match.
struct LaunchChoice {
    std::uint64_t hit = 0;                 // From 1. At 0 no launch is chosen.
    std::optional<std::uint32_t> graph{};  // Only this graph's kernels match. With 0, only those outside any graph.
    std::uint32_t replay = 0;              // Unless it is 0, only the kernels of such a replay match.

    [[nodiscard]] bool is_given() const { return hit != 0; }
};

// Addresses and handles are the program's.
struct ChosenLaunch {
    Launch launch;  // For a graph's kernel, the stack is the one that put it there.
    std::uint64_t kernel = 0;
    std::uint32_t shared_memory = 0;
    std::uint64_t stream = 0;
    std::uint64_t parameters = 0;
    std::uint64_t extra = 0;
    std::uint64_t configuration = 0;  // A CUlaunchConfig, if it has one.
    bool is_cooperative = false;
    bool is_graph_being_recorded = false;  // On another stream, which a wait for the context would spoil.

    // For a graph's kernel.
    Launch replay;
    std::uint64_t recorded_at = 0;  // A sequence number.
    std::uint64_t graph = 0;        // A clone of what is replayed, and the kernel's node in that. 0 if there is none.
    std::uint64_t node = 0;

    std::uint64_t buffer = 0;  // Where the program has Choosing::buffer.
};

// What the launcher sends, on the connection of the report. Each is answered with the driver's result.
struct DriverOrder {
    enum class Kind : std::uint8_t {
        call,
        make_launch,  // The program's own call. Unless this or the next is sent, it is made when the launcher leaves.
        drop_launch,  // The launcher has done that work in another way. The first argument is the result.
    };

    Kind kind{};
    std::array<char, 63> symbol{};
    std::array<std::uint64_t, 6> arguments{};
};

struct Choosing {
    std::atomic<bool> is_over;     // By the launcher, as the next is.
    std::atomic<bool> holds_work;  // That of the other threads.
    Counter matches;
    ChosenLaunch chosen;
    alignas(4096) std::array<char, 4U << 20U> buffer;  // For what the calls give.
};

}  // namespace pycudadbg::call_log
