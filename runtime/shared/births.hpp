// Whether an operation has made a NaN or an infinity, as against passing one on.
#pragma once

#include "runtime/shared/operation_log.hpp"

namespace pycudadbg::call_log {

enum class Special { nan, infinity };

inline const scan::Specials& specials_in(const scan::Tally& tally, Special special) {
    return special == Special::nan ? tally.nans : tally.infinities;
}

// Whether what it was given could explain those in one of its outputs. An input that was not scanned could.
inline bool could_inherit(OperationLog& log, const Operation& operation, Special special, const Operand& output,
                          std::uint64_t in_output) {
    // Memory that was never written is an input like any other, if the operation has left its NaNs as they were.
    const auto is_only_read = [&](const Operand& leftovers, std::uint64_t count) {
        return log.any_operand_of(operation, [&](const Operand& later, std::uint64_t at) {
            const bool is_same = later.role == Operand::Role::output && later.address == leftovers.address;
            const auto tally = is_same ? log.tally_of(at) : std::nullopt;
            return tally && specials_in(*tally, special).count == count && specials_in(*tally, special).new_count == 0;
        });
    };
    std::uint64_t inherited = 0;
    const auto explains = [&](const Operand& operand, std::uint64_t at) {
        if (operand.role == Operand::Role::output || !operand.is_floating) return false;
        const auto tally = log.tally_of(at);
        if (!tally) return true;
        const std::uint64_t count = specials_in(*tally, special).count;
        if (count == 0 || (operand.role == Operand::Role::leftovers && !is_only_read(operand, count))) return false;
        inherited += count;
        return operation.kind != Operation::Kind::pointwise || operand.shape != output.shape || inherited >= in_output;
    };
    const bool has_lost_inputs = operation.before.count > 0 && log.operands.find(operation.before.first) == nullptr;
    return has_lost_inputs || log.any_operand_of(operation, explains);
}

// The first output in which it has surely made one. One that it was given as a number is not made.
inline std::optional<std::uint64_t> find_birth(OperationLog& log, const Operation& operation, Special special) {
    const bool is_excused = special == Special::nan ? operation.may_be_given_nan : operation.has_infinite_argument;
    std::optional<std::uint64_t> found;
    const auto is_birth = [&](const Operand& operand, std::uint64_t at) {
        const auto tally = operand.role == Operand::Role::output ? log.tally_of(at) : std::nullopt;
        const std::uint64_t count = tally ? specials_in(*tally, special).new_count : 0;
        if (count > 0 && !could_inherit(log, operation, special, operand, count)) found = at;
        return found.has_value();
    };
    if (!is_excused) log.any_operand_of(operation, is_birth);
    return found;
}

}  // namespace pycudadbg::call_log
