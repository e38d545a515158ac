#include "runtime/cuda/chosen_launch.hpp"

#include <pthread.h>

#include <tuple>

#include "runtime/cuda/capture_sites.hpp"
#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/graph_nodes.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/list.hpp"
#include "runtime/cuda/work_log.hpp"
#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::CallLog;
using call_log::ChosenLaunch;

struct MatchingNode {
    Handle in_clone = 0;  // 0 for one in a child graph.
    InternId kernel{};
    CaptureSite site;
};

// Only graphs that have a match are kept. The program may destroy what it has instantiated, hence the clone.
struct MatchingGraph {
    Handle handle;  // The executable's.
    Handle clone;   // 0 if there can be none, or the executable has been changed since.
    List<MatchingNode> nodes;
};

HandleMap<MatchingGraph> matching_graphs;
pthread_mutex_t matching_graphs_in_use = PTHREAD_MUTEX_INITIALIZER;

bool launcher_matches(const protocol::LaunchSiteMet& site) {
    const InternKey key = InternKey(InternKey::Of::match)
                              .add(static_cast<std::uint64_t>(site.kernel))
                              .add(static_cast<std::uint64_t>(site.stack))
                              .add(static_cast<std::uint64_t>(site.backward_caller))
                              .add(site.has_stacks ? 1 : 0);
    const bool* known = find_cached<bool>(key);
    return known != nullptr ? *known : cache(key, offer(site) == protocol::Answer::proceed);
}

// By the name first, as a model has far more stacks than kernels.
bool is_match(InternId kernel, InternId stack, InternId backward_caller) {
    return launcher_matches({kernel}) && launcher_matches({kernel, true, stack, backward_caller});
}

// Counts so many matches. Gives the place among them of the one that is wanted, if it is there.
std::optional<std::size_t> count_matches(std::size_t count, CallLog& log) {
    const std::uint64_t place = log.settings.choice.hit - 1 - log.choosing.matches.fetch_add(count);
    return place < count ? std::optional(place) : std::nullopt;
}

void describe_kernel(const KernelLaunch& kernel, ChosenLaunch& chosen) {
    chosen.kernel = kernel.handle;
    chosen.launch.grid = kernel.grid;
    chosen.launch.block = kernel.block;
    chosen.shared_memory = kernel.shared_memory;
    chosen.parameters = reinterpret_cast<std::uintptr_t>(kernel.parameters);
    chosen.extra = reinterpret_cast<std::uintptr_t>(kernel.extra);
}

bool choose_kernel(const EntryPoint& entry, const Arguments& arguments, const call_log::Launch& launch, CallLog& log) {
    const call_log::LaunchChoice& choice = log.settings.choice;
    if (choice.graph.value_or(0) != 0 || choice.replay != 0 ||
        !is_match(launch.kernel, launch.stack, launch.backward_caller) || !count_matches(1, log))
        return false;
    ChosenLaunch& chosen = log.choosing.chosen;
    chosen.launch = launch;
    describe_kernel(kernel_launch_in(entry, arguments), chosen);
    chosen.configuration = entry.role == Role::launch_configured_kernel ? arguments[0] : 0;
    chosen.is_cooperative = entry.role == Role::launch_cooperative_kernel;
    return true;
}

void describe_node(const MatchingGraph& graph, const MatchingNode& node, ChosenLaunch& chosen) {
    chosen.launch = {.kind = call_log::Launch::Kind::captured_kernel,
                     .thread = node.site.thread,
                     .kernel = node.kernel,
                     .stack = node.site.stack,
                     .backward_caller = node.site.backward_caller,
                     .context = chosen.replay.context};
    chosen.recorded_at = node.site.sequence;
    KernelNode kernel{};
    if (graph.clone == 0 || node.in_clone == 0 || read_kernel_node(node.in_clone, &kernel) != cuda_success) return;
    chosen.graph = graph.clone;
    chosen.node = node.in_clone;
    describe_kernel(kernel.launch(), chosen);
}

bool choose_node(Handle executable, const call_log::Launch& replay, CallLog& log) {
    const call_log::LaunchChoice& choice = log.settings.choice;
    if (choice.graph.value_or(replay.graph) != replay.graph || (choice.replay != 0 && choice.replay != replay.index))
        return false;
    pthread_mutex_lock(&matching_graphs_in_use);
    const MatchingGraph* graph = matching_graphs.find(executable);
    const bool runs_matches = graph != nullptr && !is_capturing(stream_handle(replay.stream));
    const auto place = runs_matches ? count_matches(graph->nodes.size, log) : std::nullopt;
    if (place) {
        log.choosing.chosen.replay = replay;
        describe_node(*graph, graph->nodes.items[*place], log.choosing.chosen);
    }
    pthread_mutex_unlock(&matching_graphs_in_use);
    return place.has_value();
}

int call_as_ordered(const call_log::DriverOrder& order) {
    using Word = std::uint64_t;
    const auto function =
        reinterpret_cast<int (*)(Word, Word, Word, Word, Word, Word)>(driver_function(order.symbol.data()));
    return function == nullptr ? cuda_not_found : std::apply(function, order.arguments);
}

[[gnu::noinline]] Outcome lend_driver(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    using OrderKind = call_log::DriverOrder::Kind;
    ChosenLaunch& chosen = log.choosing.chosen;
    chosen.stream = stream_of(entry, arguments);
    chosen.is_graph_being_recorded = is_any_capture_under_way();
    chosen.buffer = reinterpret_cast<std::uintptr_t>(log.choosing.buffer.data());

    std::optional<Outcome> outcome;
    const Conversation launcher(protocol::LaunchChosen{});
    for (call_log::DriverOrder order; launcher.hear(std::as_writable_bytes(std::span(&order, 1))) == sizeof order;) {
        if (order.kind == OrderKind::make_launch) outcome = call_driver(entry, arguments, log);
        if (order.kind == OrderKind::drop_launch) outcome = Outcome{order.arguments[0]};
        const int result = order.kind == OrderKind::call ? call_as_ordered(order) : static_cast<int>(outcome->result);
        launcher.say(std::as_bytes(std::span(&result, 1)));
    }
    log.choosing.holds_work = false;
    return outcome ? *outcome : call_driver(entry, arguments, log);
}

void forget_clone_of(MatchingGraph& graph) {
    static DriverFunction<Handle> destroy{"cuGraphDestroy"};
    if (graph.clone != 0) destroy(graph.clone);
    graph.clone = 0;
}

void forget_matches(Handle executable) {
    MatchingGraph* graph = matching_graphs.find(executable);
    if (graph == nullptr) return;
    forget_clone_of(*graph);
    graph->nodes.clear();
    matching_graphs.remove(*graph);
}

void find_matches(Handle executable, Handle source, const CallLog& log) {
    static DriverFunction<Handle*, Handle> clone{"cuGraphClone"};
    static DriverFunction<Handle*, Handle, Handle> find_in_clone{"cuGraphNodeFindInClone"};
    forget_matches(executable);
    MatchingGraph graph{executable, 0, {}};
    for_each_node(source, [&](Handle node, NodeType type) {
        KernelNode kernel{};
        if (type != NodeType::kernel || read_kernel_node(node, &kernel) != cuda_success) return;
        MatchingNode match{0, kernel_name(kernel.launch().handle), capture_site_of(source, node, log.launches.head)};
        if (!is_match(match.kernel, match.site.stack, match.site.backward_caller)) return;
        if (graph.nodes.size == 0 && clone(&graph.clone, source) != cuda_success) graph.clone = 0;
        if (graph.clone != 0 && find_in_clone(&match.in_clone, node, graph.clone) != cuda_success) match.in_clone = 0;
        graph.nodes.add(match);
    });
    if (graph.nodes.size != 0) matching_graphs.add(graph);
}

}  // namespace

bool is_nothing_to_capture(const EntryPoint& entry, const Arguments& arguments, const CallLog& log) {
    if (log.choosing.is_over || entry.role == Role::wait_for_stream || entry.role == Role::wait_for_context)
        return true;
    return launches_kernel(entry.role) && !launcher_matches({kernel_name(kernel_launch_in(entry, arguments).handle)});
}

Outcome call_and_count(const EntryPoint& entry, const Arguments& arguments, const call_log::Launch& launch,
                       CallLog& log) {
    const bool is_chosen = launch.kind == call_log::Launch::Kind::graph ? choose_node(arguments[0], launch, log)
                                                                        : choose_kernel(entry, arguments, launch, log);
    return is_chosen ? lend_driver(entry, arguments, log) : call_driver(entry, arguments, log);
}

void follow_matches_in_graph(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    pthread_mutex_lock(&matching_graphs_in_use);
    if (entry.role == Role::instantiate_graph) find_matches(*arguments.pointer<Handle>(0), arguments[1], log);
    if (entry.role == Role::update_graph) find_matches(arguments[0], arguments[1], log);
    if (entry.role == Role::destroy_executable) forget_matches(arguments[0]);
    if (MatchingGraph* graph = entry.role == Role::change_graph_node ? matching_graphs.find(arguments[0]) : nullptr)
        forget_clone_of(*graph);
    pthread_mutex_unlock(&matching_graphs_in_use);
}

void wait_while_work_is_held(Role role, const CallLog& log) {
    constexpr timespec pause{0, 1'000'000};
    const bool changes_memory =
        launches_kernel(role) || role == Role::launch_graph || role == Role::queue_work || role == Role::free_memory;
    while (changes_memory && log.choosing.holds_work) nanosleep(&pause, nullptr);
}

}  // namespace pycudadbg::runtime
