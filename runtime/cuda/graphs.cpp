#include "runtime/cuda/graphs.hpp"

#include <pthread.h>

#include "runtime/cuda/graph_nodes.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/kernel_verdicts.hpp"
#include "runtime/cuda/list.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr int cuda_not_supported = 801;

struct Graph {
    Handle handle;               // The executable's.
    List<KernelLaunch> kernels;  // Each once.
    bool has_copy_nodes;
    Handle clone;  // Kept if its kernels can be copied, for as long as it is what the executable does.

    // These follow from the verdicts.
    std::uint64_t verdict_epoch;
    bool needs_debugger;
    bool is_stepped_into;
    Handle with_copies;
    List<KernelCopy> copies;
};

HandleMap<Graph> graphs;
List<KernelLaunch> kernels_of_all_graphs;
pthread_mutex_t graphs_in_use = PTHREAD_MUTEX_INITIALIZER;

DriverFunction<Handle*, Handle> clone_graph{"cuGraphClone"};
DriverFunction<Handle> destroy_graph{"cuGraphDestroy"};
DriverFunction<Handle> destroy_executable{"cuGraphExecDestroy"};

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
    graph.needs_debugger = graph.is_stepped_into = false;
}

void forget_clone(Graph& graph) {
    forget_verdicts(graph);
    if (graph.clone != 0) destroy_graph(graph.clone);
    graph.clone = 0;
}

void forget_graph(Handle executable) {
    Graph* graph = graphs.find(executable);
    if (graph == nullptr) return;
    forget_clone(*graph);
    graph->kernels.clear();
    graphs.remove(*graph);
}

void learn_graph(Handle executable, Handle source, const Arguments& arguments, call_log::CallLog& log) {
    forget_graph(executable);
    Graph graph{};
    graph.handle = executable;
    add_nodes(graph, source);
    const auto can_be_copied = [&](const KernelLaunch& kernel) {
        return orders_for(kernel, current_context(), arguments, log).verdict.can_be_copied;
    };
    if (std::ranges::any_of(graph.kernels, can_be_copied) && clone_graph(&graph.clone, source) != cuda_success)
        graph.clone = 0;
    graphs.add(graph);
}

void learn_change(Graph& graph, std::string_view call, const Arguments& arguments) {
    forget_clone(graph);
    const NodeChange change = node_change_in(call, arguments);
    if (change.kernel != nullptr) add_kernel(graph.kernels, change.kernel->launch());
    if (change.child_graph != 0) add_nodes(graph, change.child_graph);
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
            graph.is_stepped_into = graph.is_stepped_into || orders.verdict.is_stepped_into;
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
    if (entry.role == Role::destroy_executable) forget_graph(arguments[0]);
    if (Graph* graph = entry.role == Role::change_graph_node ? graphs.find(arguments[0]) : nullptr)
        learn_change(*graph, entry.name(), arguments);
    pthread_mutex_unlock(&graphs_in_use);
}

Replay prepare_replay(std::uint64_t graph, std::uint64_t stream, const Arguments& arguments, call_log::CallLog& log) {
    Replay replay{graph};
    pthread_mutex_lock(&graphs_in_use);
    if (Graph* known = graphs.find(graph)) {
        follow_verdicts(*known, arguments, log);
        replay.needs_debugger = known->needs_debugger;
        const auto is_a_collective = [](const KernelLaunch& kernel) {
            return is_collective(kernel_name(kernel.handle));
        };
        replay.should_block = (known->is_stepped_into || known->with_copies != 0) &&
                              std::ranges::none_of(known->kernels, is_a_collective);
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
