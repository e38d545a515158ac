#include "runtime/cuda/graphs.hpp"

#include <pthread.h>

#include <cstdlib>
#include <span>

#include "runtime/cuda/kernel_verdicts.hpp"

namespace pycudadbg::runtime {
namespace {

using Handle = std::uint64_t;

constexpr int cuda_not_supported = 801;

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

    [[nodiscard]] KernelLaunch launch() const { return {function != 0 ? function : kernel, grid, block, 0, 0}; }
};

// Of CUgraphNodeType.
enum class NodeType { kernel = 0, copy = 1, child_graph = 4, conditional = 13 };

// The runtime has no C++ library, and so no vector.
template <class Item>
struct List {
    Item* items;
    std::size_t size;

    void add(const Item& item) {
        if (void* grown = std::realloc(items, (size + 1) * sizeof(Item)))
            (items = static_cast<Item*>(grown))[size++] = item;
    }
    void clear() {
        std::free(items);
        *this = {};
    }
    [[nodiscard]] Item* begin() const { return items; }
    [[nodiscard]] Item* end() const { return items + size; }
};

struct Graph {
    Handle executable;
    List<KernelLaunch> kernels;  // Each once.
    bool has_copy_nodes;
    Handle clone;  // Kept if its kernels can be copied, for as long as it is what the executable does.

    // These follow from the verdicts.
    std::uint64_t verdict_epoch;
    bool needs_debugger;
    Handle with_copies;
    List<KernelCopy> copies;
};

std::array<List<Graph>, 256> graphs;
List<KernelLaunch> kernels_of_all_graphs;
pthread_mutex_t graphs_in_use = PTHREAD_MUTEX_INITIALIZER;

DriverFunction<Handle*, Handle> clone_graph{"cuGraphClone"};
DriverFunction<Handle> destroy_graph{"cuGraphDestroy"};
DriverFunction<Handle> destroy_executable{"cuGraphExecDestroy"};
DriverFunction<Handle, KernelNode*> read_kernel_node{"cuGraphKernelNodeGetParams_v2"};

List<Graph>& bucket_of(Handle executable) { return graphs[executable / 16 % graphs.size()]; }

Graph* find_graph(Handle executable) {
    const List<Graph>& bucket = bucket_of(executable);
    Graph* found = std::ranges::find(bucket, executable, &Graph::executable);
    return found == bucket.end() ? nullptr : found;
}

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

void add_kernel(List<KernelLaunch>& kernels, const KernelLaunch& launch) {
    if (std::ranges::count(kernels, launch.handle, &KernelLaunch::handle) == 0) kernels.add(launch);
}

void add_nodes(Graph& graph, Handle source) {
    for_each_node(source, [&](Handle node, NodeType type) {
        KernelNode kernel{};
        if (type == NodeType::kernel && read_kernel_node(node, &kernel) == cuda_success)
            add_kernel(graph.kernels, kernel.launch());
        graph.has_copy_nodes = graph.has_copy_nodes || type == NodeType::copy;
        if (type != NodeType::conditional) return;
        // The driver does not give its bodies.
        for (const KernelLaunch& any : kernels_of_all_graphs) add_kernel(graph.kernels, any);
    });
}

void forget_verdicts(Graph& graph) {
    if (graph.with_copies != 0) destroy_executable(graph.with_copies);  // A replay that is under way still ends.
    graph.copies.clear();
    graph.verdict_epoch = graph.with_copies = 0;
    graph.needs_debugger = false;
}

void forget_clone(Graph& graph) {
    forget_verdicts(graph);
    if (graph.clone != 0) destroy_graph(graph.clone);
    graph.clone = 0;
}

void forget_graph(Handle executable) {
    Graph* graph = find_graph(executable);
    if (graph == nullptr) return;
    forget_clone(*graph);
    graph->kernels.clear();
    List<Graph>& bucket = bucket_of(executable);
    *graph = bucket.items[--bucket.size];
}

void learn_graph(Handle executable, Handle source, const Arguments& arguments, call_log::CallLog& log) {
    forget_graph(executable);
    Graph graph{};
    graph.executable = executable;
    add_nodes(graph, source);
    const auto can_be_copied = [&](const KernelLaunch& kernel) {
        return orders_for(kernel, current_context(), arguments, log).verdict.can_be_copied;
    };
    if (std::ranges::any_of(graph.kernels, can_be_copied) && clone_graph(&graph.clone, source) != cuda_success)
        graph.clone = 0;
    bucket_of(executable).add(graph);
}

void learn_change(Graph& graph, std::string_view call, const Arguments& arguments) {
    forget_clone(graph);
    const auto add = [&](const KernelNode& node) { add_kernel(graph.kernels, node.launch()); };
    if (call == "cuGraphExecKernelNodeSetParams") add(*arguments.pointer<const KernelNode>(2));
    if (call == "cuGraphExecChildGraphNodeSetParams") add_nodes(graph, arguments[2]);
    if (call != "cuGraphExecNodeSetParams") return;
    struct AnyNode {
        NodeType type;
        std::array<int, 3> reserved;
        KernelNode kernel;  // A child graph's handle is where its function would be.
    };
    const auto& node = *arguments.pointer<const AnyNode>(2);
    if (node.type == NodeType::kernel) add(node.kernel);
    if (node.type == NodeType::child_graph) add_nodes(graph, node.kernel.function);
}

// Returns the driver's result.
int instantiate_with_copies(Graph& graph, const Arguments& arguments, call_log::CallLog& log) {
    static DriverFunction<Handle, const KernelNode*> write_kernel_node{"cuGraphKernelNodeSetParams_v2"};
    static DriverFunction<Handle*, Handle, std::uint64_t> instantiate{"cuGraphInstantiateWithFlags"};
    // A node could write a __constant__ variable after the copy has taken its value.
    if (graph.clone == 0 || (graph.has_copy_nodes && std::ranges::any_of(graph.copies, &KernelCopy::has_constants)))
        return cuda_not_supported;
    Handle changed = 0;
    int result = clone_graph(&changed, graph.clone);
    if (result != cuda_success) return result;
    for_each_node(changed, [&](Handle node, NodeType type) {
        KernelNode kernel{};
        if (result != cuda_success || type != NodeType::kernel) return;
        if (result = read_kernel_node(node, &kernel); result != cuda_success) return;
        const KernelCopy copy = orders_for(kernel.launch(), current_context(), arguments, log).copy;
        if (copy.function == 0) return;
        kernel.function = copy.function;
        kernel.kernel = 0;
        result =
            copy.can_have_block_of(volume_of(kernel.block)) ? copy.take_attributes() : call_log::cuda_out_of_resources;
        if (result == cuda_success) result = write_kernel_node(node, &kernel);
    });
    if (result == cuda_success) result = instantiate(&graph.with_copies, changed, 0);
    destroy_graph(changed);
    return result;
}

void follow_verdicts(Graph& graph, const Arguments& arguments, call_log::CallLog& log) {
    while (graph.verdict_epoch != log.verdict_epoch) {
        forget_verdicts(graph);
        graph.verdict_epoch = log.verdict_epoch;
        std::uint32_t last_copy = 0;
        for (const KernelLaunch& kernel : graph.kernels) {
            const KernelOrders orders = orders_for(kernel, current_context(), arguments, log);
            graph.needs_debugger = graph.needs_debugger || orders.verdict.needs_debugger;
            if (orders.verdict.copy == 0) continue;
            graph.copies.add(orders.copy);
            last_copy = orders.verdict.copy;
        }
        const int result = last_copy == 0 ? cuda_success : instantiate_with_copies(graph, arguments, log);
        if (result == cuda_success || !give_up_on_copy(last_copy, result)) return;
    }
}

}  // namespace

void follow_graph_call(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log) {
    pthread_mutex_lock(&graphs_in_use);
    if (launches_kernel(entry.role)) add_kernel(kernels_of_all_graphs, kernel_launch_in(entry, arguments));
    if (entry.role == Role::add_kernel_node)
        add_kernel(kernels_of_all_graphs, arguments.pointer<const KernelNode>(4)->launch());
    if (entry.role == Role::instantiate_graph) learn_graph(*arguments.pointer<Handle>(0), arguments[1], arguments, log);
    if (entry.role == Role::update_graph) learn_graph(arguments[0], arguments[1], arguments, log);
    if (entry.role == Role::destroy_graph) forget_graph(arguments[0]);
    if (Graph* graph = entry.role == Role::change_graph_node ? find_graph(arguments[0]) : nullptr)
        learn_change(*graph, entry.name(), arguments);
    pthread_mutex_unlock(&graphs_in_use);
}

Replay prepare_replay(std::uint64_t graph, std::uint64_t stream, const Arguments& arguments, call_log::CallLog& log) {
    Replay replay{graph};
    pthread_mutex_lock(&graphs_in_use);
    if (Graph* known = find_graph(graph)) {
        follow_verdicts(*known, arguments, log);
        replay.needs_debugger = known->needs_debugger;
        const auto takes_constants = [&](const KernelCopy& copy) {
            return copy.take_constants(stream) == cuda_success;
        };
        if (known->with_copies != 0 && std::ranges::all_of(known->copies, takes_constants))
            replay.graph = known->with_copies;
    }
    pthread_mutex_unlock(&graphs_in_use);
    return replay;
}

}  // namespace pycudadbg::runtime
