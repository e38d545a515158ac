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

InternKey key_of_launch(const Launch& launch) {
    InternKey key = key_of_stream(launch.context, launch.stream);
    for (const InternId interned : {launch.kernel, launch.stack, launch.backward_caller})
        key.add(static_cast<std::uint64_t>(interned));
    for (const call_log::Dimensions& dimensions : {launch.grid, launch.block}) {
        for (const std::uint32_t size : dimensions) key.add(size);
    }
    return key;
}

// The one that has this key, or else a free one. Null if there is neither.
Sites::Site* site_for(InternKey key, Sites& sites) {
    constexpr std::uint64_t most_probes = 64;
    for (std::uint64_t probe = 0; probe < most_probes; ++probe) {
        Sites::Site& site = sites.slots[(key.value() + probe) % sites.slots.size()];
        if (const std::uint64_t owner = site.key; owner == key.value() || owner == 0) return &site;
    }
    return nullptr;
}

Sites::Site* add_site(InternKey key, const Launch& launch, Sites& sites) {
    while (Sites::Site* site = site_for(key, sites)) {
        std::uint64_t owner = site->key;
        if (owner == 0 && site->key.compare_exchange_strong(owner, key.value())) {
            site->first = launch;
            site->is_whole = true;
            return site;
        }
        if (owner == key.value()) return site;
    }
    return nullptr;
}

void raise_to(call_log::Counter& counter, std::uint64_t value) {
    std::uint64_t known = counter;
    while (known < value && !counter.compare_exchange_weak(known, value)) {
    }
}

bool is_awaited(const Launch& launch, std::uint64_t stream, Sites& sites) {
    const InternKey key = key_of_stream(launch.context, stream);
    const Sites::Site* wait = site_for(key, sites);
    return wait != nullptr && wait->key == key.value() && launch.returned_at <= wait->latest;
}

}  // namespace

void note_wait(const Launch& wait, std::uint64_t sequence, call_log::CallLog& log) {
    if (Sites::Site* site = add_site(key_of_stream(wait.context, wait.stream), wait, log.sites)) {
        raise_to(site->latest_time_ns, wait.return_time_ns);
        raise_to(site->latest, sequence);
    }
}

void keep_if_lingering(const Launch& launch, call_log::CallLog& log) {
    if (launch.kind != Kind::kernel && launch.kind != Kind::graph) return;
    const bool has_blocked = launch.has_ended || (log.launches_block && launch.kind == Kind::kernel);
    if (launch.returned_at != Launch::not_returned && (launch.result != 0 || has_blocked)) return;
    if (is_awaited(launch, launch.stream, log.sites) || is_awaited(launch, Launch::any_stream, log.sites)) return;

    if (Sites::Site* site = add_site(key_of_launch(launch), launch, log.sites)) {
        raise_to(site->latest, launch.returned_at);
    } else {
        log.sites.has_lost_launches = true;
    }
}

}  // namespace pycudadbg::runtime
