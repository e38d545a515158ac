#include "runtime/cuda/graph_log.hpp"

#include <pthread.h>

#include <cstring>
#include <utility>

#include "runtime/cuda/allocations.hpp"
#include "runtime/cuda/capture_sites.hpp"
#include "runtime/cuda/check_hooks.hpp"
#include "runtime/cuda/graph_shape.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/list.hpp"
#include "runtime/cuda/parameters.hpp"
#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::CallLog;
using call_log::GraphNode;

struct Node {
    Handle handle = 0;           // In the graph that was instantiated.
    std::uint64_t sequence = 0;  // In the ring of nodes.
    GraphNode record;
};

// A word among a kernel's arguments that could be an address.
struct Input {
    std::uint64_t address;
    std::uint32_t position;
};

struct Executable {
    Handle handle = 0;
    std::uint32_t number = 0;
    std::uint32_t replays = 0;
    call_log::GridIds ids{};
    List<Node> nodes{};
    List<Input> inputs{};
    std::uint64_t frees_checked = 0;
};

HandleMap<Executable> executables;
std::uint32_t executables_made = 0;
pthread_mutex_t executables_in_use = PTHREAD_MUTEX_INITIALIZER;

void add_inputs(Executable& graph, const GraphNode& node, const ParameterLayout& layout, CallLog& log) {
    constexpr std::uint64_t lowest_address = 1ULL << 32U;
    constexpr std::uint64_t highest_address = 1ULL << 57U;
    if (node.launch.parameters == call_log::ParametersId{}) return;
    const std::byte* values = layout.values_in(log.graph_parameters.content_of(node.launch.parameters));
    for (const auto [offset, size] : layout.parameters()) {
        if (size > call_log::largest_full_structure || offset % sizeof(Handle) != 0) continue;
        for (std::size_t at = 0; at + sizeof(Handle) <= size; at += sizeof(Handle)) {
            std::uint64_t word = 0;
            std::memcpy(&word, values + offset + at, sizeof word);
            if (lowest_address <= word && word < highest_address) graph.inputs.add({word, node.position});
        }
    }
}

void set_kernel(Executable& graph, GraphNode& node, const KernelLaunch& kernel, CallLog& log) {
    const ParameterLayout layout(kernel.handle);
    node.since = log.launches.head;
    node.launch.kernel = kernel_name(kernel.handle);
    node.launch.grid = kernel.grid;
    node.launch.block = kernel.block;
    node.launch.parameters = layout.keep(kernel, log.graph_parameters);
    add_inputs(graph, node, layout, log);
}

// An update keeps the shape of the graph, and so the handles by which the program knows its nodes.
void log_nodes(Executable& graph, Handle source, CallLog& log) {
    GraphShape shape;
    std::uint32_t kernels = 0;
    graph.inputs.size = 0;
    for_each_node(source, [&](Handle handle, NodeType type) {
        KernelNode kernel{};
        const bool is_read = type == NodeType::kernel && read_kernel_node(handle, &kernel) == cuda_success;
        // Ours is not among the program's kernels, though it takes a grid id as a copy may.
        if (is_read && log.settings.checks_operations && is_scan_kernel(kernel.launch().handle)) type = NodeType::copy;
        shape.add(handle, type);
        if (type != NodeType::kernel) return;
        if (kernels == graph.nodes.size) graph.nodes.add({handle, 0, {}});
        if (kernels == graph.nodes.size) return;

        const CaptureSite site = capture_site_of(source, handle, log.launches.head);
        GraphNode& node = graph.nodes.items[kernels].record;
        node = {.captured_at = site.sequence,
                .position = kernels++,
                .launch = {.kind = call_log::Launch::Kind::captured_kernel,
                           .thread = site.thread,
                           .stack = site.stack,
                           .backward_caller = site.backward_caller,
                           .graph = graph.number}};
        if (is_read) set_kernel(graph, node, kernel.launch(), log);
    });
    for (Node& node : graph.nodes) {
        node.record.since = log.launches.head;
        node.record.kernels = kernels;
        shape.describe(node.record, graph.ids);
        node.sequence = log.graph_nodes.add(node.record);
    }
}

void log_change(Executable& graph, Handle changed, const NodeChange& change, CallLog& log) {
    Node* node = std::ranges::find(graph.nodes, changed, &Node::handle);
    if (change.kernel == nullptr && change.child_graph == 0) return;
    if (change.kernel == nullptr || node == graph.nodes.end()) {
        // Its later replays are those of a graph whose kernels are not known.
        graph.number = ++executables_made;
        graph.nodes.clear();
        return graph.inputs.clear();
    }
    const auto is_of_node = [&](const Input& input) { return input.position == node->record.position; };
    graph.inputs.size -= std::ranges::remove_if(graph.inputs, is_of_node).size();
    node->record.captured_at = log.launches.head;
    set_kernel(graph, node->record, change.kernel->launch(), log);
    node->sequence = log.graph_nodes.add(node->record);
}

void forget_executable(Handle handle) {
    Executable* graph = executables.find(handle);
    if (graph == nullptr) return;
    graph->nodes.clear();
    graph->inputs.clear();
    executables.remove(*graph);
}

void log_executable(Handle handle, Handle source, call_log::GridIds ids, CallLog& log) {
    forget_executable(handle);
    Executable graph{.handle = handle, .number = ++executables_made, .ids = ids};
    log_nodes(graph, source, log);
    executables.add(graph);
}

// Null unless a kernel was given an address in it.
const Node* user_of(const call_log::Allocation& freed, const Executable& graph) {
    if (freed.was_made_in_capture) return nullptr;
    for (const Input& input : graph.inputs) {
        const Node& node = graph.nodes.items[input.position];
        if (input.address - freed.start < freed.size && freed.is_live_at(node.record.captured_at)) return &node;
    }
    return nullptr;
}

}  // namespace

void log_graph_call(const EntryPoint& entry, const Arguments& arguments, call_log::GridIds ids, CallLog& log) {
    pthread_mutex_lock(&executables_in_use);
    keep_frees_of_present_blocks(log);
    if (entry.role == Role::instantiate_graph) log_executable(*arguments.pointer<Handle>(0), arguments[1], ids, log);
    if (entry.role == Role::destroy_executable) forget_executable(arguments[0]);
    const bool is_change = entry.role == Role::update_graph || entry.role == Role::change_graph_node;
    if (Executable* graph = is_change ? executables.find(arguments[0]) : nullptr) {
        if (ids.are_known()) graph->ids = {};  // It may have taken new ones.
        entry.role == Role::update_graph
            ? log_nodes(*graph, arguments[1], log)
            : log_change(*graph, arguments[1], node_change_in(entry.name(), arguments), log);
    }
    pthread_mutex_unlock(&executables_in_use);
}

std::size_t count_kernels_in(std::uint64_t executable) {
    pthread_mutex_lock(&executables_in_use);
    const Executable* graph = executables.find(executable);
    const std::size_t count = graph == nullptr ? 0 : graph->nodes.size;
    pthread_mutex_unlock(&executables_in_use);
    return count;
}

void number_replay(std::uint64_t executable, call_log::Launch& replay) {
    pthread_mutex_lock(&executables_in_use);
    if (Executable* graph = executables.find(executable)) {
        replay.graph = graph->number;
        replay.index = ++graph->replays;
        replay.grid_ids = graph->ids;
    }
    pthread_mutex_unlock(&executables_in_use);
}

void check_graph_inputs(std::uint64_t executable, std::uint64_t sequence, CallLog& log) {
    auto& frees = log.allocations.freed_others;
    pthread_mutex_lock(&executables_in_use);
    if (Executable* graph = executables.find(executable)) {
        const std::uint64_t end = frees.head;
        const std::uint64_t oldest = end - std::min(end, std::remove_reference_t<decltype(frees)>::size);
        for (std::uint64_t at = std::max(std::exchange(graph->frees_checked, end), oldest); at < end; ++at) {
            const call_log::Allocation* freed = frees.find(at);
            if (const Node* node = freed == nullptr ? nullptr : user_of(*freed, *graph))
                report(protocol::GraphInputFreed{sequence, node->sequence, at});
        }
    }
    pthread_mutex_unlock(&executables_in_use);
}

}  // namespace pycudadbg::runtime
