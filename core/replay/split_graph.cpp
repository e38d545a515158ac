#include "core/replay/split_graph.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace pycudadbg::core {
namespace {

using Node = LentDriver::Handle;
using Nodes = std::set<Node>;

// For a call that fills so many lists of handles, each of which may have a quarter of the buffer. The count comes
// first.
class HandleLists {
public:
    explicit HandleLists(LentDriver& driver) : driver_(driver), room_(driver.buffer().size() / 4) {
        const std::uint64_t most = room_ / sizeof(Node);
        bytes_of(most).copy(driver.buffer().data(), sizeof most);
    }

    [[nodiscard]] std::uint64_t count() const { return driver_.out(); }
    [[nodiscard]] std::uint64_t list(std::size_t number) const { return driver_.out(number * room_); }

    [[nodiscard]] std::vector<Node> read(std::size_t number) const {
        const std::string_view bytes(driver_.buffer().data(), driver_.buffer().size());
        const auto count = first_of<std::uint64_t>(bytes);
        if (count >= room_ / sizeof(Node)) throw not_captured("its graph is too large", "capture it outside a graph");
        return items_of<Node>(bytes.substr(number * room_, count * sizeof(Node)));
    }

private:
    LentDriver& driver_;
    std::size_t room_;
};

std::vector<Node> nodes_of_graph(LentDriver& driver) {
    const HandleLists lists(driver);
    driver.call("cuGraphGetNodes", {driver.chosen().graph, lists.list(1), lists.count()});
    return lists.read(1);
}

Nodes ancestors_of_kernel(LentDriver& driver) {
    const HandleLists lists(driver);
    driver.call("cuGraphGetEdges_v2",
                {driver.chosen().graph, lists.list(1), lists.list(2), lists.list(3), lists.count()});
    const std::vector<Node> from = lists.read(1);
    const std::vector<Node> to = lists.read(2);
    std::map<Node, Nodes> dependencies;
    for (std::size_t edge = 0; edge < from.size(); ++edge) dependencies[to[edge]].insert(from[edge]);

    Nodes ancestors;
    for (std::vector unvisited{driver.chosen().node}; !unvisited.empty();) {
        const Node node = unvisited.back();
        unvisited.pop_back();
        for (const Node earlier : dependencies[node]) {
            if (ancestors.insert(earlier).second) unvisited.push_back(earlier);
        }
    }
    return ancestors;
}

LentDriver::Handle instantiate_part(LentDriver& driver, const std::vector<Node>& all, const Nodes& kept) {
    if (kept.empty()) return 0;
    const auto part = driver.ask<LentDriver::Handle>("cuGraphClone", {driver.out(), driver.chosen().graph});
    for (const Node node : all) {
        if (!kept.contains(node))
            driver.call("cuGraphDestroyNode", {driver.ask<Node>("cuGraphNodeFindInClone", {driver.out(), node, part})});
    }
    const auto executable = driver.ask<LentDriver::Handle>("cuGraphInstantiateWithFlags", {driver.out(), part, 0});
    driver.call("cuGraphDestroy", {part});
    return executable;
}

}  // namespace

SplitGraph::SplitGraph(LentDriver& driver) : driver_(driver) {
    const std::vector<Node> all = nodes_of_graph(driver);
    const Nodes before = ancestors_of_kernel(driver);
    Nodes after(all.begin(), all.end());
    std::erase_if(after, [&](Node node) { return before.contains(node) || node == driver.chosen().node; });
    parts_ = {instantiate_part(driver, all, before), instantiate_part(driver, all, {driver.chosen().node}),
              instantiate_part(driver, all, after)};
    launch_next_part();
}

SplitGraph::~SplitGraph() {
    try {
        while (parts_launched_ < parts_.size()) launch_next_part();
        driver_.drop_launch(result_);
    } catch (const std::exception&) {  // The program has ended, so it is owed nothing.
    }
}

int SplitGraph::launch_next_part() {
    const LentDriver::Handle part = parts_.at(parts_launched_++);
    if (part == 0) return 0;
    const int result = driver_.try_call("cuGraphLaunch", {part, driver_.chosen().stream});
    driver_.try_call("cuGraphExecDestroy", {part});  // It still runs.
    if (result_ == 0) result_ = result;
    return result;
}

}  // namespace pycudadbg::core
