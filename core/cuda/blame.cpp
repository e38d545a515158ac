#include "core/cuda/blame.hpp"

#include <algorithm>

#include "core/cuda/gpu_signals.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::core {
namespace {

// At least one lane's address is bad. Nothing unless it is sure which.
class GuiltyLaneFinder {
public:
    GuiltyLaneFinder(std::vector<LaneAccess> lanes, const AllocationMap& allocations, Moment moment)
        : lanes_(std::move(lanes)), allocations_(allocations), moment_(moment) {}

    [[nodiscard]] std::optional<LaneAccess> with_misaligned_address(unsigned size) const {
        if (!are_exact()) return std::nullopt;
        auto suspects = lanes_;
        std::erase_if(suspects, [&](const LaneAccess& lane) { return lane.address.value % size == 0; });
        return suspects.size() == 1 ? suspects.front() : first_that_ran(suspects);
    }

    // The GPU has memory that we do not see allocated, such as its variables. But a page is either there or not, and
    // all of its pages have their addresses reserved on the host.
    [[nodiscard]] std::optional<LaneAccess> with_illegal_address(const std::vector<Mapping>& on_host) const {
        auto suspects = lanes_;
        std::erase_if(suspects, [&](const LaneAccess& lane) {
            return lane.leeway == 0 && allocations_.is_backed(lane.address, moment_);
        });
        if (suspects.size() == 1) return suspects.front();
        const auto is_in_first_page = [&](const LaneAccess& lane) {
            return lane.address.value / gpu_page_size == suspects.front().address.value / gpu_page_size;
        };
        if (are_exact() && std::ranges::all_of(suspects, is_in_first_page)) return first_that_ran(suspects);
        std::erase_if(suspects, [&](const LaneAccess& lane) {
            const auto may_hold_it = [&](const Mapping& mapping) {
                return mapping.range.begin <= lane.address + lane.leeway && lane.address < mapping.range.end;
            };
            return on_host.empty() || std::ranges::any_of(on_host, may_hold_it);
        });
        return first_that_ran(suspects);
    }

    // What the lanes that stayed in bounds were using, if that is one allocation.
    [[nodiscard]] std::optional<Allocation> allocation_of_the_rest() const {
        std::optional<Allocation> common;
        for (const LaneAccess& lane : lanes_) {
            auto holder = lane.surely_ran ? allocations_.holder_of(lane.address, moment_) : std::nullopt;
            if (!holder || holder->freed) continue;
            if (common && common->start != holder->start) return std::nullopt;
            common = std::move(holder);
        }
        return common;
    }

private:
    [[nodiscard]] bool are_exact() const {
        return std::ranges::all_of(lanes_, [](const LaneAccess& lane) { return lane.leeway == 0; });
    }

    static std::optional<LaneAccess> first_that_ran(const std::vector<LaneAccess>& lanes) {
        const auto lane = std::ranges::find_if(lanes, &LaneAccess::surely_ran);
        return lane == lanes.end() ? std::nullopt : std::optional(*lane);
    }

    std::vector<LaneAccess> lanes_;
    const AllocationMap& allocations_;
    Moment moment_;
};

// An overrun passes through its neighbours before it faults, so the nearest of all is often a bystander.
std::optional<Allocation> nearest_argument(Address address, const Candidate& launch) {
    std::optional<Allocation> nearest;
    const auto distance = [&](const Allocation& each) { return distance_between(address, each.start, each.size); };
    for (const LaunchArgument& argument : launch.arguments) {
        for (const LaunchArgument::Pointer& pointer : argument.pointers) {
            if (!nearest || distance(pointer.allocation) < distance(*nearest)) nearest = pointer.allocation;
        }
    }
    return nearest;
}

std::optional<Allocation> allocation_meant(Address address, const GuiltyLaneFinder& lanes, const Candidate* launch,
                                           const AllocationMap& allocations, Moment moment) {
    constexpr std::uint64_t largest_offset_from_null = 1ULL << 32U;
    auto holder = allocations.holder_of(address, moment);
    if (holder && !holder->freed) return holder;
    if (auto used = lanes.allocation_of_the_rest()) return used;
    if (holder || address.value < largest_offset_from_null) return holder;
    if (auto given = launch == nullptr ? std::nullopt : nearest_argument(address, *launch)) return given;
    return allocations.nearest_to(address, moment);
}

}  // namespace

Blame blame_without_record(const KernelFault& fault) {
    Blame blame{.launch = Attribution::unrecorded(), .is_thread_proved = !blames_whole_warp(fault.signal)};
    const GpuInstruction* instruction = fault.warp.faulting_instruction();
    if (instruction != nullptr && instruction->access() && is_about_address(fault.signal))
        blame.access = {*instruction->access()};
    return blame;
}

Blame find_blame(KernelFault& fault, const CallLogReader& log, const AllocationMap& allocations,
                 const UserCode& user_code) {
    Blame blame = blame_without_record(fault);
    blame.launch = attribute(log, user_code, {fault.kernel, fault.stop, &allocations});
    blame.lacks_blocks = !log.raw().settings.records_blocks;
    if (!blame.access || !fault.place) return blame;

    const Candidate* launch = blame.launch.proved();
    const Moment moment = blame.launch.moment;
    const GuiltyLaneFinder lanes(accesses_of(fault.warp, fault.kernel ? fault.kernel->parameters : ""), allocations,
                                 moment);
    const auto size = fault.warp.faulting_instruction()->access_size();
    std::optional<LaneAccess> guilty;
    if (fault.signal == illegal_address_signal) guilty = lanes.with_illegal_address(read_mappings(log.pid()));
    if (fault.signal == misaligned_address_signal && size) guilty = lanes.with_misaligned_address(*size);
    if (!guilty) return blame;

    fault.place->thread = guilty->thread;
    blame.is_thread_proved = true;
    if (guilty->leeway != 0) return blame;
    blame.access->address = guilty->address;
    blame.access->allocation = allocation_meant(guilty->address, lanes, launch, allocations, moment);
    return blame;
}

}  // namespace pycudadbg::core
