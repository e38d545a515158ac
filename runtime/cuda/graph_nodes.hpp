// What the driver says of a graph.
#pragma once

#include <cstdlib>
#include <span>

#include "runtime/cuda/launches.hpp"

namespace pycudadbg::runtime {

using Handle = std::uint64_t;

// CUDA_KERNEL_NODE_PARAMS. Before CUDA 12 it ended after `extra`.
struct KernelNode {
    Handle function;
    call_log::Dimensions grid;
    call_log::Dimensions block;
    std::uint32_t shared_memory;
    void** parameters;
    void** extra;
    Handle kernel;
    Handle context;

    [[nodiscard]] KernelLaunch launch() const {
        return {function != 0 ? function : kernel, grid, block, shared_memory, 0, parameters, extra};
    }
};

// Of CUgraphNodeType.
enum class NodeType { kernel = 0, copy = 1, child_graph = 4, conditional = 13 };

inline DriverFunction<Handle, KernelNode*> read_kernel_node{"cuGraphKernelNodeGetParams_v2"};

// Those of child graphs too.
template <class Visit>
void for_each_node(Handle graph, const Visit& visit) {
    static DriverFunction<Handle, Handle*, std::size_t*> list_nodes{"cuGraphGetNodes"};
    static DriverFunction<Handle, NodeType*> type_of{"cuGraphNodeGetType"};
    static DriverFunction<Handle, Handle*> graph_in{"cuGraphChildGraphNodeGetGraph"};
    std::size_t count = 0;
    if (list_nodes(graph, nullptr, &count) != cuda_success || count == 0) return;
    auto* nodes = static_cast<Handle*>(std::calloc(count, sizeof(Handle)));
    if (nodes == nullptr || list_nodes(graph, nodes, &count) != cuda_success) count = 0;
    for (const Handle node : std::span(nodes, count)) {
        NodeType type{};
        if (type_of(node, &type) != cuda_success) continue;
        visit(node, type);
        if (Handle child = 0; type == NodeType::child_graph && graph_in(node, &child) == cuda_success)
            for_each_node(child, visit);
    }
    std::free(nodes);
}

// What a call with the role change_graph_node has put into its node, if that is a kernel or a child graph.
struct NodeChange {
    const KernelNode* kernel = nullptr;
    Handle child_graph = 0;
};

inline NodeChange node_change_in(std::string_view call, const Arguments& arguments) {
    if (call == "cuGraphExecKernelNodeSetParams") return {.kernel = arguments.pointer<const KernelNode>(2)};
    if (call == "cuGraphExecChildGraphNodeSetParams") return {.child_graph = arguments[2]};
    if (call != "cuGraphExecNodeSetParams") return {};
    struct AnyNode {
        NodeType type;
        std::array<int, 3> reserved;
        KernelNode kernel;  // A child graph's handle is where its function would be.
    };
    const auto& node = *arguments.pointer<const AnyNode>(2);
    return {node.type == NodeType::kernel ? &node.kernel : nullptr,
            node.type == NodeType::child_graph ? node.kernel.function : 0};
}

}  // namespace pycudadbg::runtime
