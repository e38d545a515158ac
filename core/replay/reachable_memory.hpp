#pragma once

#include "core/cuda/allocation_map.hpp"
#include "core/replay/captured_launch.hpp"

namespace pycudadbg::core {

// The memory that a kernel can reach, found as a conservative collector finds it: any word that is an address in an
// allocation is taken for a pointer, and brings in all of that allocation.
class ReachableMemory {
public:
    using Offsets = std::vector<std::uint64_t>;
    // Asks the driver for the allocation at an address.
    using Locator = std::function<std::optional<AddressRange>(Address)>;

    // The variables are in the order of their addresses, and are its first buffers.
    ReachableMemory(const AllocationMap& allocations, Moment moment, std::vector<CapturedBuffer> variables);

    // These two add buffers, and give the offsets of the pointers to variables.
    Offsets follow_arguments(std::string_view bytes, const Locator& locate);
    Offsets follow_pointers(std::string_view bytes, Address start);

    // Once every buffer has been followed.
    void add_margins();

    std::vector<CapturedBuffer>& buffers() { return buffers_; }
    [[nodiscard]] std::vector<Allocation> regions() const;  // Those that have any of the buffers.

private:
    using Ranges = std::map<Address, Address>;  // Their ends by their starts. They do not overlap.

    // Says whether it is in a variable.
    bool follow(Address address);
    void add_region(Allocation region);
    // What the driver has of it, and is in no buffer yet.
    void add_buffers(AddressRange range, CapturedBuffer::Kind kind, const std::optional<Allocation>& allocation);

    const AllocationMap& allocations_;
    Moment moment_;
    std::vector<CapturedBuffer> buffers_;
    std::vector<Allocation> regions_;
    Ranges variables_;
    Ranges backed_;  // The regions, with neighbouring mappings joined, as one buffer can lie across those.
    Ranges taken_;
    AddressRange bounds_{{UINT64_MAX}, {}};  // Of the variables and the regions.
};

}  // namespace pycudadbg::core
