#include "core/numbers/birth_judge.hpp"

#include <algorithm>

namespace pycudadbg::core {
namespace {

using call_log::Special;
using OperationKind = call_log::Operation::Kind;

bool holds(const CheckedTensor& tensor, Special special) {
    return tensor.is_output() && tensor.tally && specials_in(*tensor.tally, special).new_count > 0;
}

bool writes(const CheckedOperation& operation, Special special) {
    return std::ranges::any_of(operation.tensors, [&](const CheckedTensor& each) { return holds(each, special); });
}

bool is_in_scaler(const OperationSite& site, std::string_view method) {
    return std::ranges::any_of(site.stack.frames, [&](const Frame& frame) {
        return frame.function.ends_with(method) && frame.file.native().ends_with("grad_scaler.py");
    });
}

}  // namespace

std::optional<FoundBirth> BirthJudge::take(const CheckedOperation& operation) {
    if (operation.kind == OperationKind::end_of_formula) return follow_formula(operation, std::nullopt);
    if (operation.site->is_compiling) return std::nullopt;
    ++harmless_.operations;
    auto persistent = follow_scaler(operation);
    auto birth = birth_in(operation);
    if (birth && is_allowed(operation)) {
        ++harmless_.allowed;
        birth.reset();
    }
    if (birth && is_expected_overflow(*birth)) {
        if (!overflow_) overflow_ = birth;
        birth.reset();
    }
    const bool writes_nan = writes(operation, Special::nan);
    if (writes_nan && !harmless_.first_to_pass) harmless_.first_to_pass = operation.site;
    if (writes_nan || writes(operation, Special::infinity)) last_special_output_ = operation.sequence;
    trail_.follow(operation, is_scaled_ && (operation.site->is_backward || is_in_scaler(*operation.site, "scale")));
    if (persistent) return persistent;
    return operation.is_in_formula ? follow_formula(operation, std::move(birth)) : birth;
}

std::optional<FoundBirth> BirthJudge::birth_in(const CheckedOperation& operation) {
    // Then an operation within it has been judged in its place.
    if (operation.kind == OperationKind::extension && last_special_output_ >= operation.began_at) return std::nullopt;
    for (const Special special : {Special::nan, Special::infinity}) {
        const bool is_sought = (special == Special::nan || options_.finds_infinities) && writes(operation, special);
        const auto output = is_sought ? find_birth(log_, operation, special) : std::nullopt;
        if (output && std::ranges::count(operation.tensors, *output, &CheckedTensor::sequence) > 0)
            return FoundBirth{operation, special, *output,
                              special == Special::nan ? trail_.sources_for(operation) : InfinitySources{}};
    }
    return std::nullopt;
}

bool BirthJudge::is_allowed(const CheckedOperation& operation) const {
    return std::ranges::any_of(operation.site->stack.frames, [this](const Frame& frame) {
        return std::ranges::any_of(options_.allowed_lines, [&](const SourceLine& allowed) {
            return frame.line == allowed.line && has_tail(frame.file, allowed.file);
        });
    });
}

// A fused kernel can overflow within itself, and leave only a NaN.
bool BirthJudge::is_expected_overflow(const FoundBirth& birth) const {
    const CheckedOperation& operation = birth.operation;
    if (!is_scaled_) return false;
    if (!operation.site->is_backward && !is_in_scaler(*operation.site, "scale"))
        return !birth.infinities.empty() &&
               (birth.infinities.front()->is_expected || birth.infinities.front()->is_received());
    return birth.special == Special::infinity || has_infinite_input(operation) ||
           std::ranges::any_of(operation.tensors,
                               [](const CheckedTensor& each) { return each.type->element.name == "float16"; });
}

// Such a formula often divides first, and masks afterwards. So what it makes counts only if some is left at its end.
std::optional<FoundBirth> BirthJudge::follow_formula(const CheckedOperation& operation,
                                                     std::optional<FoundBirth> birth) {
    if (birth) formulas_.try_emplace(operation.thread, Formula{std::move(*birth)});
    const auto found = formulas_.find(operation.thread);
    if (found == formulas_.end()) return std::nullopt;
    Formula& formula = found->second;
    if (operation.kind == OperationKind::end_of_formula) {
        Formula ended = std::move(formulas_.extract(found).mapped());
        return ended.holders.empty() ? std::nullopt : std::optional(std::move(ended.birth));
    }
    bool has_read_any = formula.birth.operation.sequence == operation.sequence;
    for (const CheckedTensor& tensor : operation.tensors) {
        const auto overlaps = [&](const auto& held) {
            return held.first < tensor.end() && tensor.address < held.second;
        };
        has_read_any = std::erase_if(formula.holders, overlaps) > 0 || has_read_any;
    }
    for (const CheckedTensor& tensor : operation.tensors) {
        if (has_read_any && holds(tensor, formula.birth.special))
            formula.holders.emplace_back(tensor.address, tensor.end());
    }
    if (formula.holders.empty()) formulas_.erase(found);
    return std::nullopt;
}

// An overflow is news once it cannot be the scale's fault.
std::optional<FoundBirth> BirthJudge::follow_scaler(const CheckedOperation& operation) {
    const OperationSite& site = *operation.site;
    if (site.name == "aten::mul" && is_in_scaler(site, "scale")) is_scaled_ = true;
    if (!is_scaled_ || !is_in_scaler(site, "update")) return std::nullopt;
    const bool sets_scale =
        site.name == "aten::_amp_update_scale_" || site.name == "aten::fill_" || site.name == "aten::copy_";
    if (!sets_scale || operation.tensors.empty()) return std::nullopt;
    is_scaled_ = false;
    auto overflow = std::exchange(overflow_, std::nullopt);
    if (!overflow) return std::nullopt;
    ++harmless_.overflows;
    const auto& scale = operation.tensors.front().tally;
    overflow->has_outlasted_scaling = site.name == "aten::_amp_update_scale_" && scale && scale->greatest != 0 &&
                                      scan::value_of_key(scale->greatest) <= 1;
    return overflow->has_outlasted_scaling ? overflow : std::nullopt;
}

}  // namespace pycudadbg::core
