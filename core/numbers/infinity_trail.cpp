#include "core/numbers/infinity_trail.hpp"

#include <algorithm>

namespace pycudadbg::core {
namespace {

constexpr std::size_t most_holders = 4096;

std::uint64_t infinities_in(const CheckedTensor& tensor) { return tensor.tally ? tensor.tally->infinities.count : 0; }

bool is_infinite_input(const CheckedTensor& tensor) {
    return tensor.role == CheckedTensor::Role::input && infinities_in(tensor) > 0;
}

}  // namespace

bool has_infinite_input(const CheckedOperation& operation) {
    return std::ranges::any_of(operation.tensors, is_infinite_input);
}

// Memory is freed and given out again unseen, so a holder must fit what is there now.
std::shared_ptr<const InfinitySource> InfinityTrail::source_in(const Holders& holders, const CheckedTensor& tensor) {
    std::shared_ptr<const InfinitySource> latest;
    for (const auto& [start, holder] : holders) {
        if (start >= tensor.end()) break;
        const bool is_whole = start == tensor.address && holder.end == tensor.end();
        const bool fits = holder.dtype == tensor.type->element.name &&
                          (!is_whole || holder.count == 0 || infinities_in(tensor) <= holder.count);
        if (holder.end > tensor.address && fits &&
            (!latest || holder.source->operation.sequence > latest->operation.sequence))
            latest = holder.source;
    }
    return latest;
}

void InfinityTrail::overwrite(Holders& holders, const CheckedTensor& tensor,
                              std::shared_ptr<const InfinitySource> source) {
    for (auto each = holders.lower_bound(tensor.address); each != holders.end() && each->first < tensor.end();)
        each = each->second.end <= tensor.end() ? holders.erase(each) : std::next(each);
    if (!source) return;
    if (holders.size() == most_holders) holders.erase(holders.begin());
    holders[tensor.address] = {tensor.end(), infinities_in(tensor), tensor.type->element.name, std::move(source)};
}

InfinitySources InfinityTrail::sources_for(const CheckedOperation& operation) const {
    InfinitySources sources;
    for (const CheckedTensor& tensor : operation.tensors) {
        auto source = is_infinite_input(tensor) ? source_in(own_, tensor) : nullptr;
        if (!source && is_infinite_input(tensor)) source = source_in(received_, tensor);
        if (source && std::ranges::count(sources, source) == 0) sources.push_back(std::move(source));
    }
    std::ranges::stable_sort(sources, {},
                             [](const auto& source) { return std::pair(source->is_given(), source->is_received()); });
    return sources;
}

void InfinityTrail::follow(const CheckedOperation& operation, bool expects_overflow) {
    if (operation.kind == call_log::Operation::Kind::collective) return follow_collective(operation);
    const bool inherits = has_infinite_input(operation);
    const InfinitySources sources = inherits ? sources_for(operation) : InfinitySources{};
    std::shared_ptr<const InfinitySource> source = sources.empty() ? nullptr : sources.front();
    for (std::size_t at = 0; at < operation.tensors.size(); ++at) {
        const CheckedTensor& tensor = operation.tensors[at];
        if (!tensor.is_output() || !tensor.tally) continue;
        const bool has_any = tensor.tally->infinities.new_count > 0;
        if (has_any && !inherits && !source)
            source = std::make_shared<InfinitySource>(InfinitySource{operation, at, expects_overflow});
        overwrite(own_, tensor, has_any ? source : nullptr);
        overwrite(received_, tensor, nullptr);
    }
}

// What this rank has put into it is still its own.
void InfinityTrail::follow_collective(const CheckedOperation& operation) {
    std::shared_ptr<const InfinitySource> own;
    for (const CheckedTensor& tensor : operation.tensors) own = own ? own : source_in(own_, tensor);
    const auto others = std::make_shared<InfinitySource>(InfinitySource{operation});
    for (const CheckedTensor& tensor : operation.tensors) {
        if (tensor.is_output()) own ? overwrite(own_, tensor, own) : overwrite(received_, tensor, others);
    }
}

}  // namespace pycudadbg::core
