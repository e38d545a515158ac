#include "core/cuda/allocation_map.hpp"

#include <algorithm>
#include <thread>

#include "core/stack/stack_json.hpp"

namespace pycudadbg::core {
namespace {

bool holds(const call_log::Allocation& record, Address address) { return address.value - record.start < record.size; }
bool is_block(const call_log::Allocation& record) { return record.kind == Allocation::Kind::block; }

bool is_live(const call_log::Allocation& record, Moment moment) {
    return record.is_live_at(moment.earliest) && record.is_live_at(moment.latest);
}

// Other frees wait for the GPU, or take their turn in a stream.
bool is_gone_at(const call_log::Allocation& record, std::uint64_t sequence) {
    return record.freed_at <= (record.kind == Allocation::Kind::mapped ? call_log::Allocation::never - 1 : sequence);
}

}  // namespace

Stack users_part_of(Stack stack) {
    const std::size_t first = first_user_frame(stack);
    if (stack.frames.empty() || !stack.frames[first].user)
        stack.frames.resize(std::min(stack.frames.size(), 1UL));
    else
        std::erase_if(stack.frames, [](const Frame& frame) { return !frame.user; });
    return stack;
}

std::uint64_t distance_between(Address address, Address start, std::uint64_t size) {
    if (address < start) return start - address;
    return address - start < size ? 0 : address - start - size + 1;
}

bool is_kept_by_compiled_graphs(const Stack& stack) {
    return std::ranges::any_of(stack.frames,
                               [](const Frame& frame) { return frame.file.filename() == "cudagraph_trees.py"; });
}

AllocationMap::AllocationMap(const CallLogReader& log, const UserCode& user_code)
    : read_stack_([&log, &user_code](call_log::InternId id) { return user_code.marked(log.python_stack(id)); }) {
    if (log.origin() != nullptr) {
        for (const Allocation& allocation : log.origin()->allocations) add(allocation);
        return;
    }
    constexpr int most_tries = 20;
    call_log::Allocations& allocations = log.raw().allocations;
    for (int tries = 0; tries < most_tries; ++tries, std::this_thread::yield()) {
        const std::uint64_t version = allocations.version;
        copy_records(allocations);
        if (version % 2 == 0 && version == allocations.version) return;
    }
    // A thread keeps changing them, or was stopped as it did. Only the frees can be trusted.
    std::erase_if(records_, [](const Record& record) { return record.freed_at == Record::never; });
    whole_since_ = Record::never;
}

void AllocationMap::add(const Allocation& allocation) {
    const auto keep = [this](const Stack& stack) {
        return stacks_.emplace(call_log::InternId{stacks_.size()}, stack).first->first;
    };
    records_.push_back({.start = allocation.start.value,
                        .size = allocation.size,
                        .kind = allocation.kind,
                        .made_by = keep(allocation.made),
                        .freed_by = keep(allocation.freed.value_or(Stack{})),
                        .freed_at = allocation.freed ? 0 : Record::never});
}

void AllocationMap::copy_records(call_log::Allocations& allocations) {
    records_.clear();
    whole_since_ = 0;
    for (const call_log::LiveAllocations* live : {&allocations.of_driver, &allocations.blocks}) {
        for (std::size_t slot = 0; live->count > 0 && slot < live->starts.size(); ++slot) {
            if (live->starts[slot] != 0) records_.push_back(live->slots[slot]);
        }
        if (live->has_lost_any) whole_since_ = Record::never;
    }
    const auto copy_frees = [this](auto& ring) {
        const std::size_t oldest = records_.size();
        for_each_in(ring, [this](const Record& freed, std::uint64_t /*sequence*/) { records_.push_back(freed); });
        if (ring.head > ring.size && oldest < records_.size())
            whole_since_ = std::max(whole_since_, records_[oldest].freed_at);
    };
    copy_frees(allocations.freed_others);
    copy_frees(allocations.freed_temporaries);
}

const Stack& AllocationMap::stack(call_log::InternId id) const {
    const auto [known, is_new] = stacks_.try_emplace(id);
    if (is_new) known->second = read_stack_(id);
    return known->second;
}

bool AllocationMap::is_graphs_own(const Record& record) const {
    return is_block(record) && (record.was_made_in_capture || is_kept_by_compiled_graphs(stack(record.made_by)));
}

const AllocationMap::Record* AllocationMap::live_holder(Address address, Moment moment) const {
    const Record* holder = nullptr;
    for (const Record& record : records_) {
        if (holds(record, address) && is_live(record, moment) && (holder == nullptr || is_block(record)))
            holder = &record;
    }
    return holder;
}

// A block that was freed says more than the driver's memory that it was in.
const AllocationMap::Record* AllocationMap::last_holder(Address address, Moment moment) const {
    const Record* holder = live_holder(address, moment);
    if ((holder != nullptr && is_block(*holder)) || moment.earliest < whole_since_) return holder;
    const Record* newest = nullptr;
    const auto order = [](const Record& record) { return std::pair(record.made_at, is_block(record)); };
    for (const Record& record : records_) {
        if (holds(record, address) && record.made_at <= moment.latest &&
            (newest == nullptr || order(record) >= order(*newest)))
            newest = &record;
    }
    const bool was_freed = newest != nullptr && newest->freed_at <= moment.earliest && !is_graphs_own(*newest);
    return was_freed && (holder == nullptr || is_block(*newest)) ? newest : holder;
}

Allocation AllocationMap::as_at(const Record& record, std::uint64_t sequence) const {
    Allocation allocation{{record.start}, record.size, record.kind, stack(record.made_by)};
    if (is_gone_at(record, sequence) && !is_graphs_own(record)) allocation.freed = stack(record.freed_by);
    return allocation;
}

std::optional<Allocation> AllocationMap::holder_of(Address address, Moment moment) const {
    const Record* holder = moment.captured ? live_holder(address, {*moment.captured}) : nullptr;
    if (holder == nullptr) holder = last_holder(address, moment);
    return holder == nullptr ? std::nullopt : std::optional(as_at(*holder, moment.earliest));
}

std::optional<Allocation> AllocationMap::nearest_to(Address address, Moment moment) const {
    if (auto holder = holder_of(address, moment)) return holder;
    const Record* nearest = nullptr;
    const auto remoteness = [&](const Record& record) {
        return std::pair(distance_between(address, {record.start}, record.size), !is_block(record));
    };
    for (const Record& record : records_) {
        if (is_live(record, moment) && (nearest == nullptr || remoteness(record) < remoteness(*nearest)))
            nearest = &record;
    }
    return nearest == nullptr ? std::nullopt : std::optional(as_at(*nearest, moment.earliest));
}

bool AllocationMap::is_backed(Address address, Moment moment) const {
    const std::uint64_t page = address.value / gpu_page_size;
    return std::ranges::any_of(records_, [&](const Record& record) {
        return !is_block(record) && record.made_at <= moment.earliest && !is_gone_at(record, moment.latest) &&
               record.start / gpu_page_size <= page && page <= (record.start + record.size - 1) / gpu_page_size;
    });
}

std::vector<Allocation> AllocationMap::of_driver() const {
    std::vector<Allocation> live;
    for (const Record& record : records_) {
        if (!is_block(record) && record.freed_at == Record::never) live.push_back(as_at(record, Moment{}.earliest));
    }
    std::ranges::sort(live, {}, &Allocation::start);
    return live;
}

Json AllocationMap::to_json() const {
    Json saved = {{"is_whole", is_whole()}, {"stacks", Json::array()}, {"allocations", Json::array()}};
    std::map<call_log::InternId, std::size_t> positions;
    const auto position_of = [&](call_log::InternId id) {
        const auto [known, is_new] = positions.try_emplace(id, positions.size());
        if (is_new) saved["stacks"].push_back(frames_json(users_part_of(stack(id))));
        return known->second;
    };
    // Of those that have had one place, only the last can be an answer.
    std::map<std::tuple<std::uint64_t, std::uint64_t, bool>, const Record*> last;
    for (const Record& record : records_) {
        const Record*& kept = last[{record.start, record.size, is_block(record)}];
        if (kept == nullptr || record.freed_at >= kept->freed_at) kept = &record;
    }
    for (const auto& [place, record] : last) {
        Json object = {{"start", record->start},
                       {"size", record->size},
                       {"kind", kind_json(record->kind)},
                       {"time", record->made_at},
                       {"allocated", position_of(record->made_by)}};
        if (record->freed_at != Record::never) object["freed"] = position_of(record->freed_by);
        if (is_graphs_own(*record)) object["in_graph"] = true;
        saved["allocations"].push_back(std::move(object));
    }
    return saved;
}

AllocationMap AllocationMap::from_json(const Json& saved) {
    AllocationMap map;
    map.whole_since_ = saved.at("is_whole") ? 0 : Record::never;
    for (const Json& frames : saved.at("stacks"))
        map.stacks_.emplace(call_log::InternId{map.stacks_.size()}, stack_from_frames(frames));
    for (const Json& object : saved.at("allocations")) {
        const std::uint64_t made_at = object.at("time");
        map.records_.push_back({.start = object.at("start"),
                                .size = object.at("size"),
                                .kind = allocation_kind_from(object.at("kind")),
                                .was_made_in_capture = object.value("in_graph", false),
                                .made_by = call_log::InternId{object.at("allocated").get<std::uint64_t>()},
                                .freed_by = call_log::InternId{object.value("freed", std::uint64_t{0})},
                                .made_at = made_at,
                                .freed_at = object.contains("freed") ? made_at : Record::never});
    }
    return map;
}

}  // namespace pycudadbg::core
