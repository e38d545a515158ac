#include "core/cuda/attribution.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/binary/function_name.hpp"
#include "core/cuda/launch_numbers.hpp"
#include "core/python/module_names.hpp"
#include "core/stack/merge.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using call_log::InternId;
using Launches = std::vector<RunningLaunch>;

constexpr std::size_t most_candidates = 20;

bool is_whole_graph(const call_log::Launch& launch) { return launch.kind == call_log::Launch::Kind::graph; }

// What all of them give, or else nothing.
template <class Items, class Project>
auto common_to(const Items& items, const Project& project) {
    std::optional first = project(items.front());
    for (const auto& item : items) {
        if (first && project(item) != *first) first.reset();
    }
    return first;
}

bool has_only_id(const call_log::Launch& launch, std::uint64_t id) {
    return launch.grid_ids.first == id && launch.grid_ids.last == id;
}

// False if none of them fits, and then all are kept.
bool keep_unless_none(Launches& launches, const std::function<bool(const RunningLaunch&)>& fits) {
    if (std::ranges::none_of(launches, fits)) return launches.empty();
    std::erase_if(launches, std::not_fn(fits));
    return true;
}

// False if none can have had it. A context gives an id once, so a launch that had no other clears the rest of that
// context's.
bool keep_launches_with(std::uint64_t id, Launches& launches) {
    if (!keep_unless_none(launches, [&](const auto& launch) { return launch.grid_ids.may_include(id); })) return false;
    const auto exact = std::ranges::find_if(launches, [&](const auto& launch) { return has_only_id(launch, id); });
    if (exact == launches.end()) return true;
    std::erase_if(launches, [id, context = exact->context](const RunningLaunch& launch) {
        return launch.context == context && !has_only_id(launch, id);
    });
    return true;
}

Moment moment_of(const Launches& launches) {
    if (launches.empty()) return {};
    Moment moment{for_ever, 0};
    const auto add = [&](const RecordedLaunch& launch) {
        moment.earliest = std::min(moment.earliest, launch.sequence.value_or(0));
        moment.latest = std::max(moment.latest, launch.sequence.value_or(launch.returned_at));
    };
    for (const RunningLaunch& launch : launches) {
        if (!launch.node) add(launch);
        if (launch.node) std::ranges::for_each(std::array{launch.replays->front(), launch.replays->back()}, add);
    }
    if (launches.size() == 1 && launches.front().node) moment.captured = launches.front().node->captured_at;
    return moment;
}

bool can_overlap(const Launches& launches) {
    std::set<std::uint64_t> streams;
    for (const RunningLaunch& launch : launches) {
        if (launch.node && !launch.node->graph_is_chain) return true;
        if (!launch.node) streams.insert(launch.stream);
        for (const RecordedLaunch& replay :
             launch.node ? std::span(*launch.replays) : std::span<const RecordedLaunch>())
            streams.insert(replay.stream);
    }
    return streams.size() > 1;
}

// The kernels of one replay run in the order of their ids. False if these are not such.
bool keep_launches_up_to(std::uint64_t id, Launches& launches) {
    const auto is_in_that_replay = [&](const RunningLaunch& launch) {
        return launch.node && launch.node->graph_is_chain && launch.replays->size() == 1 &&
               launch.replays->front().sequence == launches.front().replays->front().sequence &&
               launch.grid_ids.are_known() && launch.replays->front().grid_ids.may_include(id);
    };
    return std::ranges::all_of(launches, is_in_that_replay) &&
           keep_unless_none(launches, [&](const RunningLaunch& launch) { return launch.grid_ids.first <= id; });
}

class Attributor {
public:
    Attributor(const CallLogReader& log, const UserCode& user_code, const AllocationMap* allocations)
        : log_(log), user_code_(user_code), allocations_(allocations) {}

    // Tools spell a template's arguments in their own ways. The bare name matches more, and so proves no less.
    void keep_launches_of(const KernelIdentity& kernel, Launches& launches) {
        const std::string whole = demangle(kernel.name);
        const bool is_spelled_alike =
            std::ranges::any_of(launches, [&](const auto& launch) { return name_of(launch.kernel).whole == whole; });
        const std::string bare = short_function_name(whole);
        std::erase_if(launches, [&](const call_log::Launch& launch) {
            if (is_whole_graph(launch)) return false;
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
        for (const RunningLaunch& launch : launches) {
            std::string what = describe_launch(launch);
            const auto [position, is_new] = positions.try_emplace({what, launch.stack, launch.backward_caller});
            if (is_new) {
                Stack stack = user_code_.marked(log_.stack_of(launch));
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
            candidate.is_in_launch =
                ++candidate.launches == 1 && !launch.node && launch.returned_at == call_log::Launch::not_returned;
            candidate.thread = OsThreadId{launch.thread};
        }
        return attribution;
    }

    // For the only candidate.
    void add_details(const Launches& launches, const KernelIdentity& kernel, Candidate& candidate) {
        const RunningLaunch& first = launches.front();
        if (first.node) candidate.graph = place_in_graph(launches);
        if (allocations_ == nullptr) return;
        candidate.module = common_to(launches, [this](const auto& launch) { return module_of(launch); }).value_or("");
        const bool is_one = launches.size() == 1 && (first.node || first.sequence);
        if (is_one) candidate.number = number_of(first, log_, user_code_);
        if (candidate.number) candidate.symbol = log_.interned(first.kernel).value_or("");
        const std::string recorded = parameters_of(first);
        if (is_one || (!kernel.parameters.empty() && has_parameters(recorded, kernel.parameters)))
            candidate.arguments =
                decode_arguments(name_of(first.kernel).whole, recorded, *allocations_, moment_of(launches));
    }

    std::optional<Candidate::Last> describe_last(const RunningLaunch& launch) {
        const auto number = number_of(launch, log_, user_code_);
        return number ? std::optional(Candidate::Last{*number, module_of(launch)}) : std::nullopt;
    }

    // Empty unless they are known to be its own.
    [[nodiscard]] std::string parameters_of(const RunningLaunch& launch) const {
        if (launch.node) return copy_from(log_.raw().graph_parameters, launch.parameters).value_or("");
        return launch.sequence ? copy_from(log_.raw().parameters, launch.parameters).value_or("") : "";
    }

private:
    struct KernelName {
        std::string whole;
        std::string bare;
    };

    const KernelName& name_of(InternId interned) {
        const auto [entry, is_new] = names_.try_emplace(interned);
        if (is_new) {
            entry->second.whole = demangle(log_.interned(interned).value_or(""));
            entry->second.bare = short_function_name(entry->second.whole);
        }
        return entry->second;
    }

    std::string module_of(const call_log::Launch& launch) { return modules_.of(log_.modules_in(launch.stack)); }

    std::string describe_launch(const call_log::Launch& launch) {
        if (is_whole_graph(launch)) return "a CUDA graph";
        return fmt::format("{}<<<({}), ({})>>>{}", has_name(launch) ? name_of(launch.kernel).bare : "?",
                           join(launch.grid, ","), join(launch.block, ","),
                           launch.kind == call_log::Launch::Kind::captured_kernel ? ", captured into a graph" : "");
    }

    [[nodiscard]] GraphPlace place_in_graph(const Launches& nodes) const {
        std::map<std::pair<std::uint32_t, std::uint32_t>, const RecordedLaunch*> replays;  // By graph and number.
        for (const RunningLaunch& node : nodes) {
            for (const RecordedLaunch& replay : *node.replays) replays[{replay.graph, replay.index}] = &replay;
        }
        std::map<std::pair<InternId, InternId>, Stack> stacks;
        for (const auto& [number, replay] : replays) {
            const auto [stack, is_new] = stacks.try_emplace({replay->stack, replay->backward_caller});
            if (is_new) stack->second = user_code_.marked(log_.stack_of(*replay));
        }
        GraphPlace place;
        const Stack& any = stacks.begin()->second;
        if (std::ranges::all_of(stacks, [&](const auto& each) { return is_same_path(each.second, any); }))
            place.replayed = any;
        if (!common_to(nodes, [](const RunningLaunch& node) { return node.graph; })) return place;
        place.graph = nodes.front().graph;
        place.kernels = nodes.front().node->kernels;
        place.node = common_to(nodes, [](const RunningLaunch& node) { return node.node->position + 1; });
        if (std::ranges::all_of(replays, [](const auto& replay) { return replay.second->sequence.has_value(); })) {
            place.first_replay = replays.begin()->first.second;
            place.last_replay = replays.rbegin()->first.second;
        }
        return place;
    }

    const CallLogReader& log_;
    const UserCode& user_code_;
    const AllocationMap* allocations_;
    std::map<InternId, KernelName> names_;
    ProcessMemory memory_{log_.pid()};
    ObjectReader reader_{log_.layout(), memory_};
    ModuleNames modules_{reader_};
};

}  // namespace

std::string short_name_of(const KernelIdentity& kernel) { return short_symbol_name(kernel.name); }

bool may_be_one_grid(const KernelIdentity& one, const KernelIdentity& other) {
    return short_name_of(one) == short_name_of(other) && one.grid == other.grid && one.block == other.block &&
           (!one.grid_id || !other.grid_id || one.grid_id == other.grid_id);
}

Attribution attribute(const CallLogReader& log, const UserCode& user_code, const AttributionRequest& request) {
    auto kernel = request.kernel;
    Launches launches = running_launches(log.raw(), request.stop);
    Attributor attributor(log, user_code, request.allocations);
    if (kernel && kernel->is_neighbours) {
        Launches alike = launches;
        attributor.keep_launches_of({kernel->name}, alike);
        if (can_overlap(alike)) kernel = KernelIdentity{kernel->name};
    }
    if (kernel) attributor.keep_launches_of(*kernel, launches);
    const bool is_bounded = kernel && kernel->latest_grid_id && keep_launches_up_to(*kernel->latest_grid_id, launches);
    const std::optional<std::uint64_t> id = kernel ? kernel->grid_id : std::nullopt;
    const bool may_have_id = !id || keep_launches_with(*id, launches);
    const bool has_own_id = id && launches.size() == 1 && has_only_id(launches.front(), *id);
    const bool may_have_parameters =
        !kernel || !may_have_id || keep_unless_none(launches, [&](const RunningLaunch& launch) {
            return has_parameters(attributor.parameters_of(launch), kernel->parameters);
        });

    Attribution attribution = attributor.group(launches);
    attribution.moment = moment_of(launches);
    if (!kernel) {
        attribution.doubt = "the kernel is not known";
    } else if (launches.empty()) {
        attribution.doubt = "none of the recorded launches that may be running has this kernel's name and dimensions";
    } else if (!may_have_id) {
        attribution.doubt = "none of the recorded launches of this kernel had its grid's id";
    } else if (!may_have_parameters) {
        attribution.doubt = "none of the recorded launches that it may be had its arguments";
    } else if (std::ranges::any_of(launches, is_whole_graph)) {
        attribution.doubt = "a CUDA graph was running whose kernels are not all known";
    } else if (attribution.candidates.size() > 1) {
        attribution.doubt =
            request.stop.waits_prove_until_ns == for_ever
                ? "this kernel was launched from several places, and no wait came between"
                : "this kernel was launched from several places, and as it had ended, the GPU did not say which it was";
    } else if (!attributor.has_name(launches.front()) && !has_own_id) {
        attribution.doubt = "the driver gave no name for the launch that has these dimensions";
    } else if (log.raw().sites.has_lost_launches && !has_own_id) {
        attribution.doubt = "more launches went without a wait than the record can hold";
    } else {
        attributor.add_details(launches, *kernel, attribution.candidates.front());
        if (is_bounded && launches.size() > 1 && launches.back().grid_ids.last <= kernel->latest_grid_id)
            attribution.candidates.front().last = attributor.describe_last(launches.back());
    }
    return attribution;
}

void append_launcher(Stack& kernel, const Attribution& attribution) {
    const Candidate* launch = attribution.proved();
    if (launch == nullptr) return add_gap(kernel, "its launch is not proved: " + attribution.doubt);
    add_seam(kernel, launch->graph ? launch->what + " here" : fmt::format("launched as {} from here", launch->what));
    append(kernel, launch->stack);
}

}  // namespace pycudadbg::core
