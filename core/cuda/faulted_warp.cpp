#include "core/cuda/faulted_warp.hpp"

#include <algorithm>

#include "core/util/bytes.hpp"

namespace pycudadbg::core {
namespace {

using Operand = GpuInstruction::Operand;

// Where the straight run of known instructions starts that the warp has surely come through, from the fault to its
// stop.
std::optional<std::size_t> start_of_straight_run(const FaultedWarp& warp) {
    if (warp.stopped_at <= warp.faulted_at || warp.stopped_at > warp.code.size()) return std::nullopt;
    std::size_t start = warp.stopped_at;
    while (start > 0 && warp.code[start - 1].effects()) --start;
    for (std::size_t at = 0; at < warp.code.size(); ++at) {
        const auto distance = warp.code[at].branch_distance();
        if (distance && at + *distance <= warp.stopped_at) start = std::max<std::size_t>(start, at + *distance);
        if (warp.code[at].is_indirect_branch()) start = std::max(start, warp.faulted_at);
    }
    return start <= warp.faulted_at ? std::optional(start) : std::nullopt;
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
    if (warp.stopped_at >= warp.faulted_at || warp.faulted_at >= warp.code.size()) return false;
    for (std::size_t at = warp.stopped_at; at < warp.code.size(); ++at) {
        const auto distance = warp.code[at].branch_distance();
        if (warp.code[at].is_indirect_branch() || warp.code[at].is_return() ||
            (distance && at + *distance <= warp.stopped_at))
            return false;
    }
    return true;
}

std::vector<LaneAccess> accesses_of(const FaultedWarp& warp, std::string_view parameters) {
    const auto start = start_of_straight_run(warp);
    const auto operand = start ? warp.code[warp.faulted_at].address() : std::nullopt;
    if (!operand) return {};
    const auto guard = warp.code[warp.faulted_at].guard();
    std::vector<LaneAccess> accesses;
    for (const FaultedWarp::Lane& lane : warp.lanes) {
        EarlierValues values(warp, lane, *start, parameters);
        const auto predicate =
            guard ? values.of({Operand::Kind::predicate, guard->predicate}, warp.faulted_at) : std::nullopt;
        if (predicate && (*predicate != 0) == guard->is_negated) continue;
        const auto low = values.of({Operand::Kind::general, operand->low_register}, warp.faulted_at);
        const auto high = values.of({Operand::Kind::general, operand->low_register + 1}, warp.faulted_at);
        if (!high) return {};
        const Address base{std::uint64_t{*high} << 32U | low.value_or(0)};
        accesses.push_back({lane.thread, base + static_cast<std::uint64_t>(operand->offset), low ? 0 : UINT32_MAX,
                            !guard || predicate});
    }
    return accesses;
}

}  // namespace pycudadbg::core
