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
    for_each_in(raw.graph_nodes, [&](const call_log::GraphNode& each, std::uint64_t) { kernels.insert(each.launch.kernel); });
    if (raw.launches.head > call_log::LaunchRing::size) {
        for (const call_log::Tallies::Tally& tally : raw.tallies.slots) kernels.insert(tally.kernel);
    }
    std::set<std::string> symbols;
    for (const call_log::InternId kernel : kernels) symbols.insert(log.interned(kernel).value_or(""));
    symbols.erase("");
    return symbols;
}

}  // namespace

bool LaunchSelector::matches_kernel(const std::string& symbol) const {
    const std::string scoped = short_symbol_name(symbol);
    const std::array names = {symbol, demangle(symbol), scoped, scoped.substr(scoped.rfind(':') + 1)};
    return std::ranges::any_of(
        names, [&](const std::string& name) { return name == kernel || fnmatch(kernel.c_str(), name.c_str(), 0) == 0; });
}

bool LaunchSelector::matches_line_of(const Stack& stack) const {
    const Frame frame = users_frame(stack);
    return frame.line == line && has_tail(frame.file, file);
}

std::string LaunchSelector::as_options() const {
    std::string options = "--kernel " + shell_quote(kernel);
    if (!file.empty()) options += " --from " + shell_quote(fmt::format("{}:{}", file.string(), line));
    options += fmt::format(" --hit {}", hit);
    if (graph) options += fmt::format(" --graph {}", *graph);
    if (replay != 0) options += fmt::format(" --replay {}", replay);
    return rank ? fmt::format("{} --rank {}", options, *rank) : options;
}

std::optional<LaunchSelector> selector_for(const std::string& kernel, const Candidate& launch,
                                           const CallLogReader& log, const Path& folder) {
    const auto& place = launch.graph;
    if (!launch.number || (place && (place->first_replay == 0 || place->first_replay != place->last_replay)))
        return std::nullopt;
    const Frame frame = users_frame(launch.stack);
    // A shorter path could be the tail of another file's too.
    const Path near = relative_if_inside(frame.file, folder);
    LaunchSelector selector{.kernel = short_symbol_name(kernel),
                            .file = near.is_relative() && is_file(folder / near) ? "." / near : frame.file,
                            .line = frame.line,
                            .hit = *launch.number,
                            .graph = place ? std::optional(place->graph) : std::nullopt,
                            .replay = place ? place->first_replay : 0};
    // Its number is among the launches of just that symbol.
    const std::set<std::string> all = kernels_launched(log);
    if (std::ranges::count_if(all, std::bind_front(&LaunchSelector::matches_kernel, selector)) != 1) {
        if (!all.contains(kernel)) return std::nullopt;
        selector.kernel = kernel;
    }
    // Without a graph to keep to, `capture` also counts the kernels of replays, which that number leaves out.
    if (!place && log.raw().graph_nodes.head != 0) selector.graph = 0;
    return selector;
}

}  // namespace pycudadbg::core
