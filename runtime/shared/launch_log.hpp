// The part of the call log that says what the GPU was given to do. A launch's sequence number is its place in the ring
// of launches, and serves as the time for all else.
#pragma once

#include "runtime/shared/rings.hpp"

namespace pycudadbg::call_log {

using Dimensions = std::array<std::uint32_t, 3>;

constexpr std::uint64_t volume_of(const Dimensions& sizes) { return std::uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

// What a kernel was given: a Parameters, a Parameter for each, and then their bytes.
enum class ParametersId : std::uint64_t {};
struct Parameters {
    std::uint16_t count;
    std::uint16_t size;
};
struct Parameter {
    std::uint16_t offset;
    std::uint16_t size;
};
inline constexpr std::size_t largest_parameters = 4096;
// A larger one often has room to spare, and what was last on the stack is still in that.
inline constexpr std::size_t largest_full_structure = 64;

// A context numbers its grids. These are the ids that it gave out during one call, to any thread.
struct GridIds {
    std::uint64_t first = 0;  // 0 if they are not known.
    std::uint64_t last = 0;

    [[nodiscard]] bool are_known() const { return first != 0; }
    [[nodiscard]] bool may_include(std::uint64_t id) const { return !are_known() || (first <= id && id <= last); }
};

// Work that was given to the GPU, or a wait for it. It is written before the driver is called.
struct Launch {
    enum class Kind : std::uint8_t { kernel, captured_kernel, graph, stream_wait, context_wait, mark };
    static constexpr std::uint64_t not_returned = ~std::uint64_t{0};
    static constexpr std::uint64_t any_stream = 0;  // That of a wait on a context.

    Kind kind{};
    bool has_ended = false;  // We have waited for it.
    std::uint16_t result = 0;
    std::int32_t thread = 0;
    InternId kernel{};  // Its symbol.
    InternId stack{};
    InternId backward_caller{};  // On an autograd thread, the stack that waits for it.
    Dimensions grid{};
    Dimensions block{};
    ParametersId parameters{};
    GridIds grid_ids{};       // For a replay, those that its graph took when it was instantiated.
    std::uint32_t graph = 0;  // Executable graphs count from 1.
    std::uint32_t index = 0;  // A replay's number, from 1, or the word that a mark writes.
    std::uint64_t context = 0;
    std::uint64_t stream = 0;
    std::uint64_t returned_at = not_returned;  // The ring's head by then.
    std::uint64_t return_time_ns = 0;          // Since 1970.

    [[nodiscard]] bool is_wait() const { return kind == Kind::stream_wait || kind == Kind::context_wait; }
};
using LaunchRing = Ring<Launch, 1U << 16U>;
static_assert(sizeof(LaunchRing::Slot) == 128, "a launch is to touch no more than two cache lines");

// A mark is a launch that has the GPU write one more than its sequence number into its stream's word.
inline constexpr std::size_t most_contexts = 64;
inline constexpr std::size_t marks_in_page = 512;
struct alignas(4096) MarkPage {
    std::array<Counter, marks_in_page> words;
};

// What outlasts the ring of launches, in a hash table. A site is the successful waits on one stream, or the launches
// that left the ring with no wait for them, and have one kernel or graph, dimensions, stream and Python stack.
struct Sites {
    struct alignas(64) Site {
        Counter key;
        Counter latest;          // The sequence number of a wait, or the returned_at of a launch.
        Counter latest_time_ns;  // When that wait returned.
        std::atomic<bool> is_whole;
        Launch first;
    };

    std::array<Site, 1U << 15U> slots;
    std::atomic<bool> has_lost_launches;  // For want of a slot.
};

// How many launches of each kernel and Python stack have left the ring, in a hash table.
struct Tallies {
    struct Tally {
        Counter key;
        Counter count;
        InternId kernel;
        InternId stack;
        InternId backward_caller;
    };

    std::array<Tally, 1U << 15U> slots;
    std::atomic<bool> has_lost_launches;
};

// A kernel of an executable graph. A change to the node, or an update of the graph, writes another.
struct GraphNode {
    static constexpr std::uint32_t unknown_order = ~std::uint32_t{0};

    std::uint64_t since = 0;        // It holds for replays with this sequence number or a later one.
    std::uint64_t captured_at = 0;  // A sequence number.
    std::uint32_t position = 0;     // Among the graph's kernels, from 0.
    std::uint32_t kernels = 0;
    bool graph_hides_kernels = false;  // It has a conditional node, whose bodies the driver does not give.
    bool graph_is_chain = false;
    // How many of the graph's grid ids come before its own.
    std::uint32_t least_ids_before = 0;
    std::uint32_t most_ids_before = unknown_order;
    Launch launch;
};

}  // namespace pycudadbg::call_log
