// Which launch started a kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/cuda/launch_arguments.hpp"
#include "core/cuda/running_launches.hpp"

namespace pycudadbg::core {

struct KernelIdentity {
    std::string name;  // Its symbol, or that demangled.
    std::optional<call_log::Dimensions> grid{};
    std::optional<call_log::Dimensions> block{};
    std::optional<std::uint64_t> grid_id{};
    std::string parameters{};  // As the GPU has them. Empty if they are not known.
    // The warp that faulted has gone. These are of the grid beside which it ran, which is its own unless two can
    // overlap.
    bool is_neighbours = false;
    std::optional<std::uint64_t> latest_grid_id{};  // That of the grid at which the GPU stopped.
};

// As a frame has it.
std::string short_name_of(const KernelIdentity& kernel);

// For two tools' accounts of a kernel that is running.
bool may_be_one_grid(const KernelIdentity& one, const KernelIdentity& other);

// Where in a graph a kernel is, and which replay it ran in.
struct GraphPlace {
    std::optional<std::uint32_t> node{};  // Among the graph's kernels, from 1.
    std::uint32_t kernels = 0;
    std::optional<Stack> replayed{};  // Nothing if the replays that it may be are from several lines.
    std::uint32_t first_replay = 0;   // The range of those. 0 if it is not known.
    std::uint32_t last_replay = 0;
    std::uint32_t graph = 0;  // Its number in the process. 0 if it is not known.
};

// Launches that have the same Python stack. What follows the thread is there only if it is true of them all.
struct Candidate {
    std::string what;  // "scale_kernel<<<(4,1,1), (256,1,1)>>>"
    std::size_t launches = 0;
    Stack stack;
    OsThreadId thread{};        // That of the last.
    bool is_in_launch = false;  // There is one launch, and it has not returned.

    std::optional<std::uint64_t> number{};  // See number_of.
    std::string symbol{};                   // Its kernel's, if there is a number.
    std::string module{};                   // "layers.17.attn"
    std::optional<GraphPlace> graph{};
    std::vector<LaunchArgument> arguments{};

    // Of several in a graph, the last to run before the GPU stopped.
    struct Last {
        std::uint64_t number = 0;
        std::string module;
    };
    std::optional<Last> last{};
};

struct Attribution {
    std::vector<Candidate> candidates;  // Oldest first.
    std::size_t candidates_left_out = 0;
    std::string doubt;  // Why it is not proved. If empty, there is one candidate, and it is.
    Moment moment{};

    static Attribution unrecorded() { return {.candidates = {}, .doubt = "its launches were not recorded"}; }

    // Null unless it is proved.
    [[nodiscard]] const Candidate* proved() const {
        return doubt.empty() && candidates.size() == 1 ? &candidates.front() : nullptr;
    }
};

struct AttributionRequest {
    std::optional<KernelIdentity> kernel{};  // Without one, every launch that may be running is a candidate.
    GpuStop stop{};
    const AllocationMap* allocations = nullptr;  // Without them, only the stacks are found.
};

Attribution attribute(const CallLogReader& log, const UserCode& user_code, const AttributionRequest& request);

// Continues a kernel's frames with the stack that launched it, or with the reason why that is not known.
void append_launcher(Stack& kernel, const Attribution& attribution);

}  // namespace pycudadbg::core
