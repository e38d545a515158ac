#include "runtime/cuda/lingering_launches.hpp"

#include "runtime/cuda/intern_pool.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::Launch;
using call_log::Sites;
using Kind = Launch::Kind;

InternKey key_of_stream(std::uint64_t context, std::uint64_t stream) {
    return InternKey(InternKey::Of::site).add(context).add(stream);
}

InternKey key_of_origin(const Launch& launch) {
    InternKey key(InternKey::Of::site);
    for (const InternId interned : {launch.kernel, launch.stack, launch.backward_caller})
        key.add(static_cast<std::uint64_t>(interned));
    return key;
}

InternKey key_of_launch(const Launch& launch, InternKey origin) {
    InternKey key = origin.add(launch.context).add(launch.stream).add(launch.graph);
    for (std::size_t axis = 0; axis < launch.grid.size(); ++axis)
        key.add(std::uint64_t{launch.grid[axis]} << 32U | launch.block[axis]);
    return key;
}

// The one that has this key, or else a free one. Null if there is neither.
template <class Slot, std::size_t Size>
Slot* slot_for(InternKey key, std::array<Slot, Size>& slots) {
    constexpr std::uint64_t most_probes = 64;
    for (std::uint64_t probe = 0; probe < most_probes; ++probe) {
        Slot& slot = slots[(key.value() + probe) % Size];
        if (const std::uint64_t owner = slot.key; owner == key.value() || owner == 0) return &slot;
    }
    return nullptr;
}

template <class Slot, std::size_t Size>
Slot* claim_slot(InternKey key, std::array<Slot, Size>& slots, const auto& fill) {
    while (Slot* slot = slot_for(key, slots)) {
        std::uint64_t owner = slot->key;
        if (owner == 0 && slot->key.compare_exchange_strong(owner, key.value())) {
            fill(*slot);
            return slot;
        }
        if (owner == key.value()) return slot;
    }
    return nullptr;
}

Sites::Site* add_site(InternKey key, const Launch& launch, Sites& sites) {
    return claim_slot(key, sites.slots, [&](Sites::Site& site) {
        site.first = launch;
        site.is_whole = true;
    });
}

void count_launch(const Launch& launch, InternKey origin, call_log::Tallies& tallies) {
    const auto fill = [&](call_log::Tallies::Tally& tally) {
        tally.kernel = launch.kernel;
        tally.stack = launch.stack;
        tally.backward_caller = launch.backward_caller;
    };
    if (call_log::Tallies::Tally* tally = claim_slot(origin, tallies.slots, fill)) {
        ++tally->count;
    } else {
        tallies.has_lost_launches = true;
    }
}

void raise_to(call_log::Counter& counter, std::uint64_t value) {
    std::uint64_t known = counter;
    while (known < value && !counter.compare_exchange_weak(known, value)) {
    }
}

bool is_awaited(const Launch& launch, std::uint64_t stream, Sites& sites) {
    const InternKey key = key_of_stream(launch.context, stream);
    const Sites::Site* wait = slot_for(key, sites.slots);
    return wait != nullptr && wait->key == key.value() && launch.returned_at <= wait->latest;
}

}  // namespace

void note_wait(const Launch& wait, std::uint64_t sequence, call_log::CallLog& log) {
    if (Sites::Site* site = add_site(key_of_stream(wait.context, wait.stream), wait, log.sites)) {
        raise_to(site->latest_time_ns, wait.return_time_ns);
        raise_to(site->latest, sequence);
    }
}

void retire_launch(const Launch& launch, call_log::CallLog& log) {
    if (launch.kind != Kind::kernel && launch.kind != Kind::graph) return;
    const InternKey origin = key_of_origin(launch);
    if (launch.kind == Kind::kernel && launch.result == 0) count_launch(launch, origin, log.tallies);
    const bool has_blocked = launch.has_ended || (log.launches_block && launch.kind == Kind::kernel);
    if (launch.returned_at != Launch::not_returned && (launch.result != 0 || has_blocked)) return;
    if (is_awaited(launch, launch.stream, log.sites) || is_awaited(launch, Launch::any_stream, log.sites)) return;

    if (Sites::Site* site = add_site(key_of_launch(launch, origin), launch, log.sites)) {
        raise_to(site->latest, launch.returned_at);
    } else {
        log.sites.has_lost_launches = true;
    }
}

}  // namespace pycudadbg::runtime
