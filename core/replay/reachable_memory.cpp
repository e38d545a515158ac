#include "core/replay/reachable_memory.hpp"

#include <algorithm>

namespace pycudadbg::core {
namespace {

constexpr std::uint64_t margin_size = 64U << 10U;

// The first that ends after the address.
auto first_range_after(const std::map<Address, Address>& ranges, Address address) {
    const auto later = ranges.upper_bound(address);
    return later != ranges.begin() && address < std::prev(later)->second ? std::prev(later) : later;
}

bool has_any_of(const std::map<Address, Address>& ranges, AddressRange range) {
    const auto found = first_range_after(ranges, range.begin);
    return found != ranges.end() && found->first < range.end;
}

bool has_address(const std::map<Address, Address>& ranges, Address address) {
    return has_any_of(ranges, {address, address + 1});
}

Allocation with_users_frames(Allocation allocation) {
    allocation.made = users_part_of(std::move(allocation.made));
    if (allocation.freed) allocation.freed = users_part_of(std::move(*allocation.freed));
    return allocation;
}

}  // namespace

ReachableMemory::ReachableMemory(const AllocationMap& allocations, Moment moment, std::vector<CapturedBuffer> variables)
    : allocations_(allocations), moment_(moment), buffers_(std::move(variables)) {
    for (const CapturedBuffer& variable : buffers_) {
        taken_[variable.start] = variables_[variable.start] = variable.range().end;
        bounds_ = {std::min(bounds_.begin, variable.start), std::max(bounds_.end, variable.range().end)};
    }
    for (Allocation& region : allocations.of_driver()) add_region(std::move(region));
}

void ReachableMemory::add_region(Allocation region) {
    const Address end = region.start + region.size;
    if (region.size == 0 || has_any_of(backed_, {region.start, end})) return;
    const bool joins_last = !regions_.empty() && region.kind == Allocation::Kind::mapped &&
                            regions_.back().kind == region.kind && backed_.rbegin()->second == region.start;
    backed_[joins_last ? backed_.rbegin()->first : region.start] = end;
    bounds_ = {std::min(bounds_.begin, region.start), std::max(bounds_.end, end)};
    regions_.push_back(std::move(region));
}

// At every offset, as a structure may be packed.
ReachableMemory::Offsets ReachableMemory::follow_arguments(std::string_view bytes, const Locator& locate) {
    constexpr AddressRange gpu_addresses{{1ULL << 32U}, {1ULL << 57U}};
    Offsets to_variables;
    for (std::size_t at = 0; at + word_size <= bytes.size(); ++at) {
        const auto address = first_of<Address>(bytes.substr(at));
        // Such as another module's variable, or another process's memory.
        const bool may_be_unseen = at % word_size == 0 && gpu_addresses.contains(address) &&
                                   !has_address(backed_, address) && !has_address(variables_, address);
        if (const auto range = may_be_unseen ? locate(address) : std::nullopt)
            add_region({range->begin, range->end - range->begin});
        if (follow(address)) to_variables.push_back(at);
    }
    return to_variables;
}

ReachableMemory::Offsets ReachableMemory::follow_pointers(std::string_view bytes, Address start) {
    Offsets to_variables;
    for (std::size_t at = -start.value % word_size; at + word_size <= bytes.size(); at += word_size) {
        Address address;
        std::memcpy(&address.value, &bytes[at], word_size);
        if (bounds_.contains(address) && follow(address)) to_variables.push_back(at);
    }
    return to_variables;
}

bool ReachableMemory::follow(Address address) {
    if (has_address(variables_, address)) return true;
    if (has_address(taken_, address) || !has_address(backed_, address)) return false;
    const auto holder = allocations_.holder_of(address, moment_);
    const auto [start, end] = *first_range_after(backed_, address);
    const bool is_block = holder && holder->kind == Allocation::Kind::block;
    add_buffers(is_block ? AddressRange{holder->start, holder->start + holder->size} : AddressRange{start, end},
                CapturedBuffer::Kind::reached, holder ? std::optional(with_users_frames(*holder)) : std::nullopt);
    return false;
}

void ReachableMemory::add_buffers(AddressRange range, CapturedBuffer::Kind kind,
                                  const std::optional<Allocation>& allocation) {
    for (auto backed = first_range_after(backed_, range.begin); backed != backed_.end() && backed->first < range.end;
         ++backed) {
        const Address end = std::min(range.end, backed->second);
        for (Address start = std::max(range.begin, backed->first); start < end;) {
            const auto next = first_range_after(taken_, start);
            const Address free_until = next == taken_.end() ? end : std::min(end, next->first);
            if (start < free_until) {
                buffers_.push_back({kind, start, free_until - start, allocation});
                taken_[start] = free_until;
            }
            start = free_until == end ? end : next->second;
        }
    }
}

void ReachableMemory::add_margins() {
    for (const auto& [start, end] : Ranges(taken_)) {
        if (variables_.contains(start)) continue;
        add_buffers({{start.value - std::min(start.value, margin_size)}, end + margin_size},
                    CapturedBuffer::Kind::margin, std::nullopt);
    }
}

std::vector<Allocation> ReachableMemory::regions() const {
    std::vector<Allocation> used;
    for (const Allocation& region : regions_) {
        if (has_any_of(taken_, {region.start, region.start + region.size})) used.push_back(with_users_frames(region));
    }
    return used;
}

}  // namespace pycudadbg::core
