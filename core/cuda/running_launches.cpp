#include "core/cuda/running_launches.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace pycudadbg::core {
namespace {

using call_log::GraphNode;
using LaunchKind = call_log::Launch::Kind;
using RecordedLaunches = std::vector<RecordedLaunch>;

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

// How far each stream had come, by its marks.
class StreamProgress {
public:
    StreamProgress(const call_log::CallLog& log, const GpuStop& stop)
        : marks_(stop.marks.empty() ? read_marks(log) : stop.marks), proves_ends_(!stop.may_have_gone_on) {}

    // Oldest first.
    void add(const call_log::Launch& mark, std::uint64_t sequence) {
        if (mark.result != 0 || mark.index >= marks_.size()) return;
        const auto [entry, is_new] = streams_.try_emplace({mark.context, mark.stream});
        Stream& stream = entry->second;
        if (is_new || stream.word != mark.index) stream = {mark.index, marks_[mark.index]};
        if (sequence + 1 == stream.written) stream.last_passed_returned_at = mark.returned_at;
        if (sequence >= std::max(stream.written, stream.last_passed_returned_at))
            stream.first_ahead_returned_at = std::min(stream.first_ahead_returned_at, mark.returned_at);
    }

    [[nodiscard]] bool rules_out(const RecordedLaunch& launch) const {
        const auto stream = streams_.find({launch.context, launch.stream});
        if (stream == streams_.end()) return false;
        const bool has_ended = proves_ends_ && launch.returned_at < stream->second.written;
        return has_ended || (launch.sequence && *launch.sequence >= stream->second.first_ahead_returned_at);
    }

private:
    struct Stream {
        std::uint32_t word = 0;
        std::uint64_t written = 0;
        std::uint64_t last_passed_returned_at = 0;
        std::uint64_t first_ahead_returned_at = for_ever;
    };

    std::vector<std::uint64_t> marks_;
    bool proves_ends_;
    std::map<std::pair<std::uint64_t, std::uint64_t>, Stream> streams_;  // By context and stream.
};

// Of the launches that have left the ring, the last of each site. Oldest first.
RecordedLaunches read_sites(const call_log::CallLog& log, std::uint64_t waits_prove_until_ns, LastWaits& waits) {
    RecordedLaunches launches;
    for (const call_log::Sites::Site& site : log.sites.slots) {
        if (!site.is_whole) continue;
        const std::uint64_t latest = site.latest;  // Before its time, which then cannot be too early.
        if (!site.first.is_wait()) {
            RecordedLaunch& launch = launches.emplace_back(RecordedLaunch{site.first});
            // One that had not returned when it left the ring may have done so since.
            launch.returned_at = std::min(latest, log.launches.head.load());
            if (launch.kind == LaunchKind::kernel) launch.grid_ids.last = for_ever;
        } else if (site.latest_time_ns <= waits_prove_until_ns) {
            waits.add(site.first, latest);
        }
    }
    std::ranges::sort(launches, {}, &call_log::Launch::returned_at);
    return launches;
}

// Oldest first. A captured launch stays, as any graph may replay it.
RecordedLaunches launches_not_known_to_have_ended(call_log::CallLog& log, const GpuStop& stop) {
    LastWaits waits;
    StreamProgress progress(log, stop);
    RecordedLaunches launches;
    // Before the sites, so that a launch that leaves the ring meanwhile is found in one of them.
    for_each_in(log.launches, [&](const call_log::Launch& launch, std::uint64_t sequence) {
        const bool has_returned = launch.returned_at != call_log::Launch::not_returned;
        const bool has_succeeded_in_time =
            has_returned && launch.result == 0 && launch.return_time_ns <= stop.waits_prove_until_ns;
        if (launch.kind == LaunchKind::mark) return progress.add(launch, sequence);
        if (launch.is_wait()) {
            if (has_succeeded_in_time) waits.add(launch, sequence);
            return;
        }
        // A launch that blocks is a wait too.
        const bool has_blocked =
            has_succeeded_in_time && launch.kind == LaunchKind::kernel && (launch.has_ended || log.launches_block);
        // Only a launch that blocks can fail of its own kernel's fault.
        const bool was_refused =
            has_returned && launch.result != 0 && !(log.launches_block && call_log::is_gpu_fault(launch.result));
        if (!has_blocked && !was_refused) launches.push_back({launch, sequence});
    });
    const RecordedLaunches older = read_sites(log, stop.waits_prove_until_ns, waits);
    launches.insert(launches.begin(), older.begin(), older.end());
    std::erase_if(launches, [&](const RecordedLaunch& launch) {
        return launch.kind != LaunchKind::captured_kernel &&
               (waits.have_seen_end(launch) || progress.rules_out(launch));
    });
    return launches;
}

struct ReplayedGraph {
    RecordedLaunches replays;
    std::map<std::uint32_t, std::vector<GraphNode>> versions;  // Of each position, oldest first.
    bool has_unknown_kernels = false;
};

// Each replay of one executable has the same ids, unless another was launched in its place.
call_log::GridIds ids_of(const GraphNode& node, const RecordedLaunches& replays) {
    const call_log::GridIds all = replays.front().grid_ids;
    const auto has_others = [&](const RecordedLaunch& replay) { return replay.grid_ids.first != all.first; };
    if (!all.are_known() || std::ranges::any_of(replays, has_others)) return {};
    if (node.most_ids_before == GraphNode::unknown_order) return all;
    return {all.first + node.least_ids_before, all.first + node.most_ids_before};
}

void add_kernels_of(ReplayedGraph& graph, std::vector<RunningLaunch>& running) {
    // Most nodes have one version, and share one list.
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::shared_ptr<RecordedLaunches>> replays_between;
    const auto replays_in = [&](std::uint64_t since, std::uint64_t until) {
        auto& replays = replays_between[{since, until}];
        if (replays) return replays;
        replays = std::make_shared<RecordedLaunches>();
        std::ranges::copy_if(graph.replays, std::back_inserter(*replays), [&](const RecordedLaunch& replay) {
            return replay.sequence ? since <= *replay.sequence && *replay.sequence < until : since < replay.returned_at;
        });
        return replays;
    };
    graph.has_unknown_kernels = graph.versions.empty();
    for (const auto& [position, versions] : graph.versions) {
        const GraphNode& oldest = versions.front();
        const bool is_too_new =
            graph.replays.front().sequence.value_or(graph.replays.front().returned_at) < oldest.since;
        if (is_too_new || oldest.graph_hides_kernels || oldest.kernels != graph.versions.size())
            graph.has_unknown_kernels = true;
        for (std::size_t i = 0; i < versions.size(); ++i) {
            const auto replays =
                replays_in(versions[i].since, i + 1 < versions.size() ? versions[i + 1].since : for_ever);
            if (replays->empty()) continue;
            RunningLaunch& kernel = running.emplace_back(RunningLaunch{{versions[i].launch}, versions[i], replays});
            kernel.context = replays->front().context;
            kernel.grid_ids = ids_of(versions[i], *replays);
        }
    }
}

}  // namespace

std::vector<std::uint64_t> read_marks(const call_log::CallLog& log) {
    std::vector<std::uint64_t> marks;
    const std::size_t pages = std::min<std::size_t>(log.mark_pages_in_use, log.marks.size());
    for (const call_log::MarkPage& page : std::span(log.marks).first(pages))
        marks.insert(marks.end(), page.words.begin(), page.words.end());
    return marks;
}

std::vector<RunningLaunch> running_launches(call_log::CallLog& log, const GpuStop& stop) {
    const RecordedLaunches launches = launches_not_known_to_have_ended(log, stop);
    std::map<std::uint32_t, ReplayedGraph> graphs;
    for (const RecordedLaunch& launch : launches) {
        if (launch.kind == LaunchKind::graph) graphs[launch.graph].replays.push_back(launch);
    }
    if (!graphs.empty()) {
        for_each_in(log.graph_nodes, [&](const GraphNode& node, std::uint64_t /*sequence*/) {
            const auto graph = graphs.find(node.launch.graph);
            if (graph != graphs.end()) graph->second.versions[node.position].push_back(node);
        });
    }
    std::vector<RunningLaunch> running;
    for (const RecordedLaunch& launch : launches) {
        if (launch.kind != LaunchKind::graph) {
            running.push_back({launch});
            continue;
        }
        ReplayedGraph& graph = graphs.at(launch.graph);
        if (graph.replays.front().returned_at == launch.returned_at &&
            graph.replays.front().sequence == launch.sequence)
            add_kernels_of(graph, running);
        if (graph.has_unknown_kernels) running.emplace_back(RunningLaunch{launch}).grid_ids = {};
    }
    if (std::ranges::count(running, LaunchKind::graph, &call_log::Launch::kind) == 0)
        std::erase_if(running, [](const auto& each) { return each.kind == LaunchKind::captured_kernel && !each.node; });
    return running;
}

}  // namespace pycudadbg::core
