#include "core/cuda/warp_survey.hpp"

#include <algorithm>
#include <tuple>

#include "core/cuda/gpu_core_tables.hpp"

namespace pycudadbg::core {
namespace {

// A warp that waits at a barrier may have gone on through a few instructions that touch no memory. Nothing if there is
// another way to where it is, as at the head of a loop.
std::optional<std::size_t> barrier_before(std::size_t stopped_at, const std::vector<GpuInstruction>& code) {
    if (stopped_at >= code.size()) return std::nullopt;
    std::size_t after = stopped_at;
    while (after > 0 && code[after - 1].effects() && !code[after - 1].access()) --after;
    if (after == 0 || !code[after - 1].is_barrier()) return std::nullopt;
    for (std::size_t at = 0; at < code.size(); ++at) {
        const auto distance = code[at].branch_distance();
        if (distance && at + *distance >= after && at + *distance <= stopped_at) return std::nullopt;
    }
    return after - 1;
}

class WarpSurvey {
public:
    WarpSurvey(const Path& gpu_core, const UserCode& user_code) : core_(gpu_core), user_code_(user_code) {
        for (const std::size_t lanes : core_.tables(CoreTable::lanes)) add_warp(lanes);
    }

    std::vector<RunningKernel> kernels() {
        std::vector<RunningKernel> kernels;
        for (const auto& [place, groups] : grids_) {
            const auto grid = core_.grid_with(place.second, place.first);
            RunningKernel& kernel =
                kernels.emplace_back(RunningKernel{grid && grid->kernel ? *grid->kernel : KernelIdentity{"?"}, {}});
            for (const auto& [line, group] : groups) kernel.warps.push_back(group);
        }
        return kernels;
    }

private:
    void add_warp(std::size_t table) {
        const auto warp = core_.parent_entry<WarpEntry>(table);
        const auto lanes = core_.entries<LaneEntry>(table);
        const auto lane = std::ranges::find_if(
            lanes, [&](const LaneEntry& each) { return ((warp.active_lanes >> each.number % lanes_in_warp) & 1U) != 0; });
        if (lane == lanes.end()) return;
        const std::size_t processors = core_.processors_of_lanes(table);
        const std::optional<std::uint64_t> barrier = barrier_of(lane->pc, processors);
        Stack stack{core_.frames_at(barrier.value_or(lane->pc)), {}};
        std::ranges::move(core_.callers_of(table, lane - lanes.begin()), std::back_inserter(stack.frames));
        user_code_.mark(stack);

        const Frame& place = stack.frames[first_user_frame(stack)];
        Groups& groups = grids_[{processors, core_.parent_entry<BlockEntry>(core_.parent_of(table)).grid_id}];
        const auto line = std::tuple(place.file, place.line, place.function, barrier.has_value());
        ++groups.try_emplace(line, WarpGroup{place, barrier.has_value()}).first->second.count;
    }

    std::optional<std::uint64_t> barrier_of(std::uint64_t pc, std::size_t processors) {
        const auto [known, is_new] = barriers_.try_emplace(pc);
        if (!is_new) return known->second;
        const std::uint64_t start = core_.code_at(pc).code_around(pc).start;
        if (const auto at = barrier_before((pc - start) / GpuInstruction::size, core_.instructions_around(pc, processors)))
            known->second = start + *at * GpuInstruction::size;
        return known->second;
    }

    using Groups = std::map<std::tuple<Path, int, std::string, bool>, WarpGroup>;

    GpuCoreTables core_;
    const UserCode& user_code_;
    std::map<std::uint64_t, std::optional<std::uint64_t>> barriers_;
    std::map<std::pair<std::size_t, std::uint64_t>, Groups> grids_;  // By GPU and id.
};

}  // namespace

std::vector<RunningKernel> survey_warps(const Path& gpu_core, const UserCode& user_code) {
    return WarpSurvey(gpu_core, user_code).kernels();
}

}  // namespace pycudadbg::core
