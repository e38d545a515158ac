// One kernel launch, with all that it takes to run it again. The bytes of its code and memory stay in the capture's
// files.
#pragma once

#include <map>
#include <memory>

#include "core/cuda/allocation.hpp"
#include "runtime/shared/launch_log.hpp"

namespace pycudadbg::core {

// What a launch has changed is kept in pieces of this size, counted from the start of each buffer.
inline constexpr std::uint64_t capture_chunk_size = 1U << 20U;
inline constexpr std::uint64_t largest_kernel_arguments = 32'764;

struct CapturedBuffer {
    // A margin is what lay beside the rest, so that a small overrun reads what it read then.
    enum class Kind { reached, margin, variable };

    Kind kind{};
    Address start;
    std::uint64_t size = 0;
    std::optional<Allocation> allocation{};  // The one that was reached.
    std::string symbol{};                    // A variable's.
    bool has_first_value = false;            // A variable that was as its module had defined it.
    std::vector<std::uint64_t> changed_chunks{};
    std::vector<std::uint64_t> variable_pointers{};  // Where it has the address of a variable, which a replay moves.

    [[nodiscard]] AddressRange range() const { return {start, start + size}; }
    [[nodiscard]] std::uint64_t chunk_count() const { return (size + capture_chunk_size - 1) / capture_chunk_size; }
    [[nodiscard]] std::uint64_t size_of_chunk(std::uint64_t chunk) const {
        return std::min(capture_chunk_size, size - chunk * capture_chunk_size);
    }
};

struct KernelParameter {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::string type{};  // These two are empty if they are not known.
    std::string name{};
};

struct CapturedLaunch {
    enum class Outcome { ended, faulted, unfinished };
    using Note = std::vector<std::string>;

    std::string kernel;  // Its symbol.
    call_log::Dimensions grid{};
    call_log::Dimensions block{};
    std::uint32_t shared_memory = 0;
    int architecture = 0;  // As 90 for sm_90.
    // By the driver's numbers for them.
    std::map<int, int> function_attributes{};
    std::map<int, std::array<std::uint32_t, 3>> launch_attributes{};
    std::map<int, std::uint64_t> limits{};

    std::vector<KernelParameter> parameters{};
    std::string arguments{};
    std::vector<std::uint64_t> variable_pointers{};  // Among the arguments.

    std::vector<CapturedBuffer> buffers{};  // In the order of their bytes in the files.
    std::vector<Allocation> regions{};      // The driver's allocations that they are in.

    Outcome outcome = Outcome::unfinished;
    int fault = 0;  // The driver's result.

    Stack stack{};
    std::uint32_t replay_number = 0;  // 0 unless it was in a graph.
    Path project{};
    Path python{};
    Path library{};  // That had its module, if one did.
    bool is_users = false;
    std::vector<Path> kernel_sources{};  // The user's.
    std::vector<Path> sources{};         // Those, and the user's on the stack. The capture has a copy of each.
    // For a Triton kernel: the fields of `describe` in runtime/agent/jit/triton_launches.py.
    Note triton_kernel{};
    std::string triton_specialization{};

    [[nodiscard]] bool can_be_rebuilt() const { return is_users && (!library.empty() || !triton_kernel.empty()); }
    [[nodiscard]] std::uint64_t bytes_saved() const;
    [[nodiscard]] std::uint64_t bytes_changed() const;  // In whole chunks.
};

// "scale<<<(4,1,1), (256,1,1)>>> from model.py:40"
std::string describe(const CapturedLaunch& launch, const TextStyle& style);

// For a shell.
std::string replay_command(const Path& folder, bool builds, std::string_view options);

// "12.5 MiB"
std::string describe_size(std::uint64_t bytes);

Json outcome_json(CapturedLaunch::Outcome outcome);
Json launch_json(const CapturedLaunch& launch);
// Throws Json::exception if the shape is wrong, or the numbers do not fit together.
CapturedLaunch launch_from(const Json& object);

}  // namespace pycudadbg::core
