// A graph's kernels take their grid ids in the order of its nodes, if each comes after those that it depends on. The
// graph takes more for its copies and for what joins its branches. A plain chain of kernels may take one more, ahead of
// them all.
#pragma once

#include "runtime/cuda/graph_nodes.hpp"
#include "runtime/cuda/list.hpp"

namespace pycudadbg::runtime {

class GraphShape {
public:
    GraphShape() = default;
    GraphShape(const GraphShape&) = delete;
    GraphShape& operator=(const GraphShape&) = delete;
    ~GraphShape() { nodes_.clear(); }

    // Each, in the driver's order.
    void add(Handle node, NodeType type);

    // Once all have been added. The ids are those that the graph took.
    void describe(call_log::GraphNode& node, call_log::GridIds ids) const;

private:
    List<Handle> nodes_{};
    bool is_ordered_ = true;
    bool is_chain_ = true;
    bool has_only_kernels_ = true;
    bool hides_kernels_ = false;
};

}  // namespace pycudadbg::runtime
