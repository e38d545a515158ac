#include "core/cuda/faulted_warp.hpp"

#include <algorithm>

#include "core/cuda/gpu_core_tables.hpp"
#include "core/util/bytes.hpp"

namespace pycudadbg::core {
namespace {

using Operand = GpuInstruction::Operand;

// The known instructions that lead without a jump through the fault to where the warp has stopped.
struct StraightRun {
    // A branch that joins it after the fault, as one does at the end of an `if`.
    struct Bypass {
        std::optional<GpuInstruction::Guard> guard;
        std::size_t target;
    };

    std::size_t start = 0;
    std::vector<Bypass> bypasses{};
};

std::optional<StraightRun> straight_run_of(const FaultedWarp& warp) {
    if (warp.stopped_at <= warp.faulted_at || warp.stopped_at > warp.code.size()) return std::nullopt;
    StraightRun run{warp.stopped_at};
    while (run.start > 0 && warp.code[run.start - 1].effects()) --run.start;
    for (std::size_t at = 0; at < warp.code.size(); ++at) {
        if (warp.code[at].is_indirect_branch()) run.start = std::max(run.start, warp.faulted_at);
        const std::size_t target = at + warp.code[at].branch_distance().value_or(1);
        if (target == at + 1 || target > warp.stopped_at) continue;
        if (target > warp.faulted_at) {
            run.bypasses.push_back({warp.code[at].guard(), target});
        } else {
            run.start = std::max(run.start, target);
        }
    }
    return run.start <= warp.faulted_at ? std::optional(run) : std::nullopt;
}

bool may_have_been_further(const FaultedWarp& warp) {
    for (std::size_t at = warp.stopped_at; at < warp.code.size(); ++at) {
        const auto distance = warp.code[at].branch_distance();
        if (warp.code[at].is_indirect_branch() || warp.code[at].is_return() ||
            (distance && at + *distance <= warp.stopped_at))
            return true;
    }
    return false;
}

// A load often puts its result where its address was. Then that is worked out again, from what is left.
class EarlierValues {
public:
    EarlierValues(const FaultedWarp& warp, const FaultedWarp::Lane& lane, std::size_t start,
                  std::string_view parameters)
        : warp_(warp), lane_(lane), start_(start), parameters_(parameters) {}

    // As the instruction at that position read it.
    std::optional<std::uint32_t> of(Operand operand, std::size_t position) {
        if (operand.kind == Operand::Kind::number) return operand.value;
        if (operand.kind == Operand::Kind::constant) return parameter_at(operand.value - warp_.parameters_offset);
        if (is_kept(operand, position)) return at_stop(operand);
        std::size_t since = position;
        while (since > start_ && !writes(since - 1, operand)) --since;
        // Unoptimised code leaves copies of a value behind.
        for (std::size_t at = since; !writes(at, operand); ++at) {
            const auto copy = warp_.code[at].copy_made_of(operand);
            if (copy && is_kept(*copy, at + 1)) return at_stop(*copy);
        }
        if (since == start_ || --steps_left_ < 0) return std::nullopt;
        return warp_.code[since - 1].compute(operand, [&](Operand source) { return of(source, since - 1); });
    }

    [[nodiscard]] bool may_have_taken(const StraightRun::Bypass& bypass) const {
        if (!bypass.guard) return true;
        const Operand predicate{Operand::Kind::predicate, bypass.guard->predicate};
        const auto value = is_kept(predicate, bypass.target) ? at_stop(predicate) : std::nullopt;
        return !value || (*value != 0) != bypass.guard->is_negated;
    }

private:
    [[nodiscard]] bool writes(std::size_t position, Operand operand) const {
        return warp_.code[position].effects()->writes(operand);
    }

    [[nodiscard]] bool is_kept(Operand operand, std::size_t from) const {
        while (from < warp_.stopped_at && !writes(from, operand)) ++from;
        return from == warp_.stopped_at;
    }

    [[nodiscard]] std::optional<std::uint32_t> at_stop(Operand operand) const {
        const auto& registers = operand.kind == Operand::Kind::uniform     ? warp_.uniform_registers
                                : operand.kind == Operand::Kind::predicate ? lane_.predicates
                                                                           : lane_.registers;
        const bool is_there = operand.kind != Operand::Kind::number && operand.value < registers.size();
        return is_there ? std::optional(registers[operand.value]) : std::nullopt;
    }

    [[nodiscard]] std::optional<std::uint32_t> parameter_at(std::uint64_t offset) const {
        if (offset >= parameters_.size() || parameters_.size() - offset < sizeof(std::uint32_t)) return std::nullopt;
        return first_of<std::uint32_t>(parameters_.substr(offset));
    }

    const FaultedWarp& warp_;
    const FaultedWarp::Lane& lane_;
    std::size_t start_;
    std::string_view parameters_;
    int steps_left_ = 256;
};

}  // namespace

bool is_short_of_fault(const FaultedWarp& warp) {
    return warp.stopped_at < warp.faulted_at && warp.faulted_at < warp.code.size() && !may_have_been_further(warp);
}

std::vector<LaneAccess> accesses_of(const FaultedWarp& warp, std::string_view parameters) {
    const auto run = straight_run_of(warp);
    const auto operand = run ? warp.code[warp.faulted_at].address() : std::nullopt;
    if (!operand) return {};
    const auto guard = warp.code[warp.faulted_at].guard();
    // Otherwise a lane that went round the instruction could be taken for one that faulted and is not here.
    const bool is_culprit_here = warp.lanes.size() == lanes_in_warp && !may_have_been_further(warp);
    std::vector<LaneAccess> accesses;
    for (const FaultedWarp::Lane& lane : warp.lanes) {
        EarlierValues values(warp, lane, run->start, parameters);
        const bool may_have_bypassed =
            std::ranges::any_of(run->bypasses, [&](const auto& bypass) { return values.may_have_taken(bypass); });
        if (may_have_bypassed && !is_culprit_here) return {};
        const auto predicate =
            guard ? values.of({Operand::Kind::predicate, guard->predicate}, warp.faulted_at) : std::nullopt;
        if (predicate && (*predicate != 0) == guard->is_negated) continue;
        const auto low = values.of({Operand::Kind::general, operand->low_register}, warp.faulted_at);
        const auto high = values.of({Operand::Kind::general, operand->low_register + 1}, warp.faulted_at);
        if (!high) return {};
        const Address base{std::uint64_t{*high} << 32U | low.value_or(0)};
        accesses.push_back({lane.thread, base + static_cast<std::uint64_t>(operand->offset), low ? 0 : UINT32_MAX,
                            !may_have_bypassed && (!guard || predicate)});
    }
    return accesses;
}

}  // namespace pycudadbg::core
