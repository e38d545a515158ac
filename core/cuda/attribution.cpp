#include "core/cuda/attribution.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "core/binary/function_name.hpp"
#include "core/stack/merge.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using call_log::InternId;
using LaunchKind = call_log::Launch::Kind;
using Launches = std::vector<call_log::Launch>;

constexpr std::size_t most_candidates = 20;

// The last successful wait on each stream and context.
class LastWaits {
public:
    void add(const call_log::Launch& wait, std::uint64_t sequence) {
        std::uint64_t& last = sequences_[{wait.context, wait.stream}];
        last = std::max(last, sequence);
    }

    [[nodiscard]] bool have_seen_end(const call_log::Launch& launch) const {
        return std::ranges::any_of(std::array{launch.stream, call_log::Launch::any_stream}, [&](std::uint64_t stream) {
            const auto wait = sequences_.find({launch.context, stream});
            return wait != sequences_.end() && launch.returned_at <= wait->second;
        });
    }

private:
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> sequences_;  // By context and stream.
};

// Of the launches that have left the ring, the last of each site. Oldest first.
Launches read_sites(const call_log::CallLog& log, std::uint64_t waits_prove_until_ns, LastWaits& waits) {
    Launches launches;
    for (const call_log::Sites::Site& site : log.sites.slots) {
        if (!site.is_whole) continue;
        const std::uint64_t latest = site.latest;  // Before its time, which then cannot be too early.
        if (!site.first.is_wait()) {
            // One that had not returned when it left the ring may have done so since.
            launches.emplace_back(site.first).returned_at = std::min(latest, log.launches.head.load());
        } else if (site.latest_time_ns <= waits_prove_until_ns) {
            waits.add(site.first, latest);
        }
    }
    std::ranges::sort(launches, {}, &call_log::Launch::returned_at);
    return launches;
}

// Oldest first. A captured launch stays, as any graph may replay it.
Launches launches_not_known_to_have_ended(call_log::CallLog& log, std::uint64_t waits_prove_until_ns) {
    LastWaits waits;
    Launches launches;
    // From the oldest, and before the sites, so that a launch that leaves the ring meanwhile is found in one of them.
    const std::uint64_t head = log.launches.head;
    for (std::uint64_t sequence = head - std::min(head, decltype(log.launches)::size); sequence < head; ++sequence) {
        const auto launch = copy_from(log.launches, sequence);
        if (!launch) continue;
        const bool has_returned = launch->returned_at != call_log::Launch::not_returned;
        const bool has_succeeded_in_time =
            has_returned && launch->result == 0 && launch->return_time_ns <= waits_prove_until_ns;
        if (launch->is_wait()) {
            if (has_succeeded_in_time) waits.add(*launch, sequence);
            continue;
        }
        // A launch that blocks is a wait too.
        const bool has_blocked =
            has_succeeded_in_time && launch->kind == LaunchKind::kernel && (launch->has_ended || log.launches_block);
        // Only a launch that blocks can fail of its own kernel's fault.
        const bool was_refused =
            has_returned && launch->result != 0 && !(log.launches_block && call_log::is_gpu_fault(launch->result));
        if (!has_blocked && !was_refused) launches.push_back(*launch);
    }
    const Launches older = read_sites(log, waits_prove_until_ns, waits);
    launches.insert(launches.begin(), older.begin(), older.end());
    std::erase_if(launches, [&](const call_log::Launch& launch) {
        return launch.kind != LaunchKind::captured_kernel && waits.have_seen_end(launch);
    });
    return launches;
}

class Attributor {
public:
    explicit Attributor(const CallLogReader& shared) : shared_(shared) {}

    // Tools spell a template's arguments in their own ways. The bare name matches more, and so proves no less.
    void keep_launches_of(const KernelIdentity& kernel, Launches& launches) {
        const std::string whole = demangle(kernel.name);
        const bool is_spelled_alike =
            std::ranges::any_of(launches, [&](const auto& launch) { return name_of(launch.kernel).whole == whole; });
        const std::string bare = short_function_name(whole);
        std::erase_if(launches, [&](const call_log::Launch& launch) {
            if (launch.kind == LaunchKind::graph) return false;
            const KernelName& name = name_of(launch.kernel);
            const bool has_name = name.whole.empty() || (is_spelled_alike ? name.whole == whole : name.bare == bare);
            return !has_name || kernel.grid.value_or(launch.grid) != launch.grid ||
                   kernel.block.value_or(launch.block) != launch.block;
        });
    }

    [[nodiscard]] bool has_name(const call_log::Launch& launch) { return !name_of(launch.kernel).whole.empty(); }

    Attribution group(const Launches& launches) {
        std::map<std::tuple<std::string, InternId, InternId>, std::size_t> positions;
        Attribution attribution;
        auto& candidates = attribution.candidates;
        for (const call_log::Launch& launch : launches) {
            std::string what = describe_launch(launch);
            const auto [position, is_new] = positions.try_emplace({what, launch.stack, launch.backward_caller});
            if (is_new) {
                Stack stack = stack_of(launch);
                const auto is_alike = [&](const Candidate& known) {
                    return known.what == what && is_same_path(known.stack, stack);
                };
                position->second = std::ranges::find_if(candidates, is_alike) - candidates.begin();
                if (position->second == most_candidates) {
                    ++attribution.candidates_left_out;
                } else if (position->second == candidates.size()) {
                    candidates.push_back({std::move(what), 0, std::move(stack)});
                }
            }
            if (position->second == candidates.size()) continue;
            Candidate& candidate = candidates[position->second];
            candidate.is_in_launch = ++candidate.launches == 1 && launch.returned_at == call_log::Launch::not_returned;
            candidate.thread = OsThreadId{launch.thread};
        }
        return attribution;
    }

private:
    struct KernelName {
        std::string whole;
        std::string bare;
    };

    const KernelName& name_of(InternId interned) {
        const auto [entry, is_new] = names_.try_emplace(interned);
        if (is_new) {
            entry->second.whole = demangle(shared_.interned(interned).value_or(""));
            entry->second.bare = short_function_name(entry->second.whole);
        }
        return entry->second;
    }

    std::string describe_launch(const call_log::Launch& launch) {
        if (launch.kind == LaunchKind::graph) return "a CUDA graph";
        return fmt::format("{}<<<({}), ({})>>>{}", has_name(launch) ? name_of(launch.kernel).bare : "?",
                           join(launch.grid, ","), join(launch.block, ","),
                           launch.kind == LaunchKind::captured_kernel ? ", captured into a graph" : "");
    }

    [[nodiscard]] Stack stack_of(const call_log::Launch& launch) const {
        Stack stack = shared_.python_stack(launch.stack);
        if (launch.backward_caller != InternId{}) {
            add_seam(stack, "in the backward pass that was started here");
            append(stack, shared_.python_stack(launch.backward_caller));
        } else if (launch.stack == InternId{}) {
            add_gap(stack, fmt::format("thread {} launched it, and was running no Python", launch.thread));
        }
        return stack;
    }

    const CallLogReader& shared_;
    std::map<InternId, KernelName> names_;
};

}  // namespace

Attribution attribute(const CallLogReader& shared, const std::optional<KernelIdentity>& kernel,
                      std::uint64_t waits_prove_until_ns) {
    Launches launches = launches_not_known_to_have_ended(shared.raw(), waits_prove_until_ns);
    const bool has_graph = std::ranges::count(launches, LaunchKind::graph, &call_log::Launch::kind) > 0;
    if (!has_graph)
        std::erase_if(launches, [](const auto& launch) { return launch.kind == LaunchKind::captured_kernel; });

    Attributor attributor(shared);
    if (kernel) attributor.keep_launches_of(*kernel, launches);
    Attribution attribution = attributor.group(launches);
    if (!kernel) {
        attribution.doubt = "the kernel is not known";
    } else if (launches.empty()) {
        attribution.doubt = "none of the recorded launches that may be running has this kernel's name and dimensions";
    } else if (has_graph) {
        attribution.doubt = "a CUDA graph was running, and its kernels are not seen one by one";
    } else if (attribution.candidates.size() > 1) {
        attribution.doubt =
            waits_prove_until_ns == for_ever
                ? "this kernel was launched from several places, and no wait came between"
                : "this kernel was launched from several places, and as it had ended, a recent wait clears none";
    } else if (!attributor.has_name(launches.front())) {
        attribution.doubt = "the driver gave no name for the launch that has these dimensions";
    } else if (shared.raw().sites.has_lost_launches) {
        attribution.doubt = "more launches went without a wait than the record can hold";
    }
    return attribution;
}

void append_launcher(Stack& kernel, const Attribution& attribution) {
    if (!attribution.doubt.empty()) return add_gap(kernel, "its launch is not proved: " + attribution.doubt);
    const Candidate& launch = attribution.candidates.at(0);
    add_seam(kernel, fmt::format("launched as {} from here", launch.what));
    append(kernel, launch.stack);
}

}  // namespace pycudadbg::core
