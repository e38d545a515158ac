// What the CUDA interposer writes down, in memory that it shares with the launcher. Its size is fixed, and it outlives
// a crash. The program may have overwritten any of it, so the launcher checks what it reads.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/shared/allocation_log.hpp"
#include "runtime/shared/chosen_launch.hpp"
#include "runtime/shared/launch_log.hpp"
#include "runtime/shared/python_layout.hpp"

namespace pycudadbg::call_log {

using Name = std::array<char, 96>;
using Text = std::array<char, 4096>;

// A Python stack is an interned array of these, innermost first. If there are more frames, the last has no code.
struct PythonFrame {
    InternId code;
    std::int64_t instruction;
    std::uint64_t module;  // The address of `self`, in a method that is named forward.
};
inline constexpr std::size_t deepest_python_stack = 256;

// The name, the file name and the line table follow.
struct Code {
    struct String {
        std::uint32_t size;
        std::uint32_t width;  // Of a character.
    };
    std::int64_t first_line;
    String name;
    String file;
};

// The native callers of a call are an interned array of these, innermost first.
struct Caller {
    InternId library;  // Its path.
    std::uint64_t address;
};

// A call that has returned.
struct Call {
    std::uint32_t entry_point = 0;
    std::int32_t result = 0;
    std::int32_t thread = 0;
    bool was_overridden = false;
    std::uint64_t start_ns = 0;  // By CLOCK_MONOTONIC.
    std::uint64_t duration_ns = 0;
    InternId stack{};  // On an autograd thread with no Python frames, the one that waits for it.
    InternId callers{};
    InternId text{};  // The kernel that it launches or looks up.
    // A launch has its grid, block, shared memory and stream. An allocation has the new address first.
    std::array<std::uint64_t, 8> arguments{};
};

struct EntryPoint {
    Name name;                  // Without a suffix such as _v2 or _ptsz.
    bool has_narrow_arguments;  // It is from before CUDA 3.2, when sizes and GPU addresses had 32 bits.
};
inline constexpr std::size_t most_entry_points = 8192;

struct ForcedFailure {
    Name name{};
    std::uint64_t first = 0;  // Calls count from 1.
    std::uint64_t last = 0;
    std::int32_t result = 0;
};

struct ForcedAttribute {
    std::int32_t attribute = 0;
    std::int32_t value = 0;
};

struct Overrides {
    std::array<ForcedFailure, 16> failures{};
    std::array<ForcedAttribute, 16> attributes{};
    std::int64_t device_count = -1;
    std::int64_t device_memory = -1;
    std::array<char, 256> device_name{};
    Text library{};
};

struct Settings {
    enum class Errors { none, faults, all };  // The faults include a launch that wants too many resources.

    bool records_calls = false;
    bool records_launches = false;  // With their graphs, and the driver's allocations.
    bool records_blocks = false;
    bool checks_operations = false;  // See operation_log.hpp.
    bool blocks_launches = false;    // Those that hold a breakpoint, and more while cuda-gdb has the GPU.
    bool debugs_kernels = false;     // Modules are reported, the launcher is asked about kernels, and a fault waits.
    Text copy_path_prefix{};         // A copy's number follows it.
    Errors reported_errors = Errors::none;
    bool disarms_gpu_cores = false;
    // For a process in which a hang is looked for: how long a launch may be kept out of a queue that does not move.
    std::uint64_t seconds_out_of_queue = 0;
    std::array<Text, 2> gpu_core_names{};  // Where the driver may write a core, and then let the program go on.
    Overrides overrides{};
    LaunchChoice choice{};  // If there is one, modules are reported.
};

// Where the threads of one GPU that meet one compiled condition wait for cuda-gdb, a warp at a time. The GPU has this
// memory too, and condition_compiler.cpp has its side.
struct ConditionTrap {
    enum class Order : std::uint32_t { pass, wait, trap };

    std::atomic<Order> order;
    std::atomic<std::uint32_t> waiting_lanes;  // A bit for each. The warp goes on when the launcher clears them.
    // One of those threads. These are written before the lanes.
    std::uint64_t grid;
    std::array<int, 3> block;
    std::array<int, 3> thread;
};
inline constexpr std::size_t most_gpus = 16;
using ConditionTraps = std::array<std::array<ConditionTrap, most_gpus>, 512>;

struct CallLog {  // NOLINT(*.Padding): what two processes write is kept on separate cache lines
    // By the program, before it offers the call log.
    int python_minor;
    std::array<std::byte, 1024> start_of_python_runtime;
    bool launches_block;
    int cuda_version;  // The driver's, as 12050 for 12.5. 0 if it does not say.

    // By the program, once the driver has started: the first GPU's, as 90 for sm_90.
    int architecture;

    // By the launcher, before it answers.
    Settings settings;
    bool has_python_layout;
    cpython::PythonLayout python_layout;

    // By the launcher, at any time.
    std::atomic<bool> has_gpu_debugger;
    std::atomic<bool> blocks_glue_kernels;
    Counter verdict_epoch;  // Each change voids the verdicts on kernels. At 0 no kernel can hold a breakpoint.
    std::atomic<int> true_fault_result;  // If a GPU core or cuda-gdb has changed it. Otherwise 0.

    // Of the launches that need the debugger.
    std::atomic<bool> is_debugger_ready;  // The program clears this when it has met another such kernel.
    Counter debugged_launches_begun;
    Counter debugged_launches_ended;
    Counter waits_ended;  // Of any kind, while cuda-gdb has the GPU.

    // Of the other launches, while cuda-gdb has the GPU.
    std::atomic<bool> holds_launches;  // By the launcher, so that cuda-gdb can leave.
    Counter launches_under_way;
    alignas(4096) ConditionTraps condition_traps;

    std::array<EntryPoint, most_entry_points> entry_points;
    std::array<Counter, Overrides{}.failures.size()> calls_towards_failure;
    Text override_problem;
    std::atomic<bool> has_met_fault;
    InternId stack_that_met_fault;
    bool has_unblocked_launches;  // Though the settings say that launches block.
    Counter entry_points_missed;
    alignas(64) Counter progress;  // It changes when a call returns that is more than a poll.

    // A call waits for room while the launcher is reading, and is dropped if that has stalled.
    alignas(64) Counter calls_read;
    Counter calls_dropped;
    Ring<Call, 1U << 16U> calls;
    LaunchRing launches;
    Counter mark_pages_in_use;
    std::array<MarkPage, most_contexts> marks;
    Sites sites;
    Tallies tallies;
    ByteRing<ParametersId, 4U << 20U> parameters;
    Ring<GraphNode, 1U << 18U> graph_nodes;
    ByteRing<ParametersId, 64U << 20U> graph_parameters;
    Allocations allocations;
    Choosing choosing;
    InternPool intern_pool;
};

inline constexpr const char* gpu_core_variable = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION";

inline constexpr const char* fault_wait_variable = "CUDA_DEVICE_WAITS_ON_EXCEPTION";

inline constexpr int cuda_not_ready = 600;
inline constexpr int cuda_out_of_resources = 701;
inline constexpr int cuda_assert = 710;

// After these the context is lost, and every call gives the same result.
constexpr bool is_gpu_fault(int result) {
    return result == 214 || result == 220 || result == 226 || result == 700 || result == 702 || result == cuda_assert ||
           (result >= 714 && result <= 719) || result == 721 || result == 810 || result == 911;
}

}  // namespace pycudadbg::call_log
