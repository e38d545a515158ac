#include "core/replay/launch_selector.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// The symbols of all that the log knows to have been launched, or put into a graph.
std::set<std::string> kernels_launched(const CallLogReader& log) {
    std::set<call_log::InternId> kernels;
    call_log::CallLog& raw = log.raw();
    for_each_in(raw.launches, [&](const call_log::Launch& each, std::uint64_t) { kernels.insert(each.kernel); });
    for_each_in(raw.graph_nodes,
                [&](const call_log::GraphNode& each, std::uint64_t) { kernels.insert(each.launch.kernel); });
    if (raw.launches.head > call_log::LaunchRing::size) {
        for (const call_log::Tallies::Tally& tally : raw.tallies.slots) kernels.insert(tally.kernel);
    }
    std::set<std::string> symbols;
    for (const call_log::InternId kernel : kernels) symbols.insert(log.interned(kernel).value_or(""));
    symbols.erase("");
    return symbols;
}

// Those before a launch. An autotuner waits for its launches.
std::uint64_t count_autotuning_launches(const LaunchSelector& selector, const WatchedProcess& process,
                                        std::optional<std::uint64_t> before) {
    using Origin = std::array<call_log::InternId, 3>;
    std::map<Origin, std::uint64_t> awaited;
    std::map<Origin, std::uint64_t> since_wait;
    call_log::CallLog& raw = process.log.raw();
    if (raw.launches.head > call_log::LaunchRing::size) {
        for (const call_log::Tallies::Tally& tally : raw.tallies.slots)
            awaited[{tally.kernel, tally.stack, tally.backward_caller}] += tally.count;
    }
    for_each_in(raw.launches, [&](const call_log::Launch& each, std::uint64_t sequence) {
        if ((before && sequence >= *before) || each.result != 0 || each.returned_at == call_log::Launch::not_returned)
            return;
        if (each.kind == call_log::Launch::Kind::kernel) ++since_wait[{each.kernel, each.stack, each.backward_caller}];
        if (!each.is_wait()) return;
        for (const auto& [origin, count] : std::exchange(since_wait, {})) awaited[origin] += count;
    });
    std::uint64_t total = 0;
    for (const auto& [origin, count] : awaited) {
        if (!selector.matches_kernel(process.log.interned(origin[0]).value_or(""))) continue;
        const Stack stack = process.user_code.marked(
            process.log.stack_of({.thread = 1, .stack = origin[1], .backward_caller = origin[2]}));
        if (selector.matches_line_of(stack) && process.jit.is_autotuning(stack)) total += count;
    }
    return total;
}

}  // namespace

bool LaunchSelector::matches_kernel(const std::string& symbol) const {
    const std::string scoped = short_symbol_name(symbol);
    const std::array names = {symbol, demangle(symbol), scoped, scoped.substr(scoped.rfind(':') + 1)};
    return std::ranges::any_of(names, [&](const std::string& name) {
        return name == kernel || fnmatch(kernel.c_str(), name.c_str(), 0) == 0;
    });
}

bool LaunchSelector::matches_line_of(const Stack& stack) const {
    const Frame frame = users_frame(stack);
    return file.empty() || (frame.line == line && has_tail(frame.file, file));
}

std::string LaunchSelector::as_options() const {
    std::string options = "--kernel " + shell_quote(kernel);
    if (!file.empty()) options += " --from " + shell_quote(fmt::format("{}:{}", file.string(), line));
    options += fmt::format(" --hit {}", hit);
    if (graph) options += fmt::format(" --graph {}", *graph);
    if (replay != 0) options += fmt::format(" --replay {}", replay);
    return rank ? fmt::format("{} --rank {}", options, *rank) : options;
}

std::string capture_command_for(const std::string& kernel, const Candidate& launch, const WatchedProcess& process,
                                std::optional<std::uint64_t> sequence) {
    const CallLogReader& log = process.log;
    if (process.jit.is_autotuning(launch.stack)) return {};
    const auto& place = launch.graph;
    if (!launch.number || (place && (place->first_replay == 0 || place->first_replay != place->last_replay))) return {};
    const Frame frame = users_frame(launch.stack);
    LaunchSelector selector{.kernel = short_symbol_name(kernel),
                            .file = frame.file,
                            .line = frame.line,
                            .hit = *launch.number,
                            .graph = place ? std::optional(place->graph) : std::nullopt,
                            .replay = place ? place->first_replay : 0,
                            .rank = process.rank};
    // Its number is among the launches of just that symbol.
    const std::set<std::string> all = kernels_launched(log);
    if (std::ranges::count_if(all, std::bind_front(&LaunchSelector::matches_kernel, selector)) != 1) {
        if (!all.contains(kernel)) return {};
        selector.kernel = kernel;
    }
    // Without a graph to keep to, `capture` also counts the kernels of replays, which that number leaves out.
    if (!place && log.raw().graph_nodes.head != 0) selector.graph = 0;
    if (!place) selector.hit -= count_autotuning_launches(selector, process, sequence);
    // With no dot, it could be the tail of another file's path too.
    const Path& folder = process.invocation.folder;
    if (is_inside(frame.file, folder)) selector.file = "." / relative_if_inside(frame.file, folder);
    return fmt::format("pycudadbg capture {} {}", selector.as_options(), process.invocation.words);
}

}  // namespace pycudadbg::core
