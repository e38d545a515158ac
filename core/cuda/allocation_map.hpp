// Whose the GPU's memory is, and was.
#pragma once

#include <map>

#include "core/cuda/allocation.hpp"
#include "core/cuda/call_log_reader.hpp"
#include "core/stack/user_code.hpp"

namespace pycudadbg::core {

// When a kernel used its addresses, in the sequence numbers of launches. By default, now.
struct Moment {
    std::uint64_t earliest = call_log::Allocation::never - 1;  // These differ if it is one of several launches.
    std::uint64_t latest = earliest;
    std::optional<std::uint64_t> captured{};  // A graph's kernel was given them earlier.
};

class AllocationMap {
public:
    AllocationMap() = default;
    // Both must outlive it.
    AllocationMap(const CallLogReader& log, const UserCode& user_code);

    // What holds the address, or else the last that did.
    [[nodiscard]] std::optional<Allocation> holder_of(Address address, Moment moment = {}) const;
    [[nodiscard]] std::optional<Allocation> nearest_to(Address address, Moment moment = {}) const;

    // Whether the driver is known to have had memory in its page, so that it cannot have faulted.
    [[nodiscard]] bool is_backed(Address address, Moment moment) const;

    // What the driver has given and not taken back, in the order of their addresses.
    [[nodiscard]] std::vector<Allocation> of_driver() const;
    [[nodiscard]] bool is_whole() const { return whole_since_ != call_log::Allocation::never; }

    [[nodiscard]] bool is_empty() const { return records_.empty(); }

    // It holds what is needed for questions about now, with only the user's frames.
    [[nodiscard]] Json to_json() const;
    // Throws Json::exception if the shape is wrong.
    static AllocationMap from_json(const Json& saved);

private:
    using Record = call_log::Allocation;

    void add(const Allocation& allocation);
    void copy_records(call_log::Allocations& allocations);
    [[nodiscard]] const Stack& stack(call_log::InternId id) const;
    [[nodiscard]] bool is_graphs_own(const Record& record) const;
    [[nodiscard]] const Record* live_holder(Address address, Moment moment) const;
    [[nodiscard]] const Record* last_holder(Address address, Moment moment) const;
    [[nodiscard]] Allocation as_at(const Record& record, std::uint64_t sequence) const;

    std::vector<Record> records_;
    std::uint64_t whole_since_ = 0;  // Of earlier times, what was live may have been forgotten.
    std::function<Stack(call_log::InternId)> read_stack_ = [](call_log::InternId) { return Stack{}; };
    mutable std::map<call_log::InternId, Stack> stacks_;
};

// The smallest that the GPU has.
inline constexpr std::uint64_t gpu_page_size = 4096;

// Its frames that are the user's, or else its innermost.
Stack users_part_of(Stack stack);

// 0 within it.
std::uint64_t distance_between(Address address, Address start, std::uint64_t size);

// PyTorch's compiled graphs free their memory to its allocator and go on using it.
bool is_kept_by_compiled_graphs(const Stack& stack);

}  // namespace pycudadbg::core
