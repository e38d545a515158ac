#include "runtime/cuda/capture_sites.hpp"

#include "runtime/cuda/connection.hpp"
#include "runtime/cuda/graph_nodes.hpp"
#include "runtime/cuda/python_stack.hpp"

namespace pycudadbg::runtime {
namespace {

// A handle names a graph only until that is destroyed, so each death is counted.
std::array<std::atomic<std::uint32_t>, 4096> graph_deaths;

auto& deaths_of(Handle graph) { return graph_deaths[graph / 16 % graph_deaths.size()]; }

InternKey key_of_node(Handle graph, Handle node) {
    return InternKey(InternKey::Of::captured_node).add(graph).add(deaths_of(graph)).add(node);
}

void copy_sites(Handle original, Handle clone) {
    static DriverFunction<Handle*, Handle, Handle> find_in_clone{"cuGraphNodeFindInClone"};
    for_each_node(original, [&](Handle node, NodeType /*type*/) {
        const auto* site = find_cached<CaptureSite>(key_of_node(original, node));
        if (Handle twin = 0; site != nullptr && find_in_clone(&twin, node, clone) == cuda_success)
            cache(key_of_node(clone, twin), *site);
    });
}

}  // namespace

// What the stream's next node would depend on is the one that was just added.
void note_captured_launch(std::uint64_t stream, const call_log::Launch& launch, std::uint64_t sequence) {
    static DriverFunction<Handle, int*, std::uint64_t*, Handle*, const Handle**, const void**, std::size_t*>
        ask_with_edges{"cuStreamGetCaptureInfo_v3"};
    static DriverFunction<Handle, int*, std::uint64_t*, Handle*, const Handle**, std::size_t*> ask{
        "cuStreamGetCaptureInfo_v2"};
    int status = 0;
    Handle graph = 0;
    const Handle* nodes = nullptr;
    const void* edges = nullptr;
    std::size_t count = 0;
    const bool is_told = ask_with_edges(stream, &status, nullptr, &graph, &nodes, &edges, &count) == cuda_success ||
                         ask(stream, &status, nullptr, &graph, &nodes, &count) == cuda_success;
    if (is_told && count == 1)
        cache(key_of_node(graph, *nodes), CaptureSite{sequence, launch.thread, launch.stack, launch.backward_caller});
}

void follow_capture_sites(const EntryPoint& entry, const Arguments& arguments, std::uint64_t now) {
    if (entry.role == Role::add_kernel_node)
        cache(key_of_node(arguments[1], *arguments.pointer<Handle>(0)),
              CaptureSite{now, this_thread_id(), python_stack(), backward_callers_stack()});
    if (entry.role == Role::clone_graph) copy_sites(arguments[1], *arguments.pointer<Handle>(0));
    if (entry.role == Role::destroy_graph) ++deaths_of(arguments[0]);
}

CaptureSite capture_site_of(std::uint64_t graph, std::uint64_t node, std::uint64_t now) {
    const auto* site = find_cached<CaptureSite>(key_of_node(graph, node));
    return site == nullptr ? CaptureSite{now} : *site;
}

}  // namespace pycudadbg::runtime
