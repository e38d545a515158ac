#include "runtime/cuda/work_log.hpp"

#include <optional>

#include "runtime/cuda/allocations.hpp"
#include "runtime/cuda/capture_sites.hpp"
#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/chosen_launch.hpp"
#include "runtime/cuda/debugged_launch.hpp"
#include "runtime/cuda/graph_log.hpp"
#include "runtime/cuda/hidden_faults.hpp"
#include "runtime/cuda/launches.hpp"
#include "runtime/cuda/marks.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::CallLog;
using WorkKind = call_log::Launch::Kind;

thread_local std::uint64_t latest_launch = 0;

[[gnu::noinline]] Outcome call_with_substitute(const EntryPoint& entry, Arguments arguments, std::uint64_t handle,
                                               CallLog& log) {
    arguments.integers[entry.role == Role::launch_configured_kernel ? 1 : 0] = handle;
    return call_driver(entry, arguments, log);
}

[[gnu::noinline]] Outcome call_and_log_launch(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    if (log.settings.choice.is_given() && is_nothing_to_capture(entry, arguments, log)) {
        log.launches.skip();
        return call_driver(entry, arguments, log);
    }
    call_log::Launch launch = describe_launch(entry, arguments, log);
    const bool is_kernel = launch.kind == WorkKind::kernel;
    const bool is_replay = launch.kind == WorkKind::graph;
    const bool is_work = is_kernel || is_replay;
    // Marks and grid ids are for blame, which `capture` does not need.
    Context* context = is_work && !log.settings.choice.is_given() ? context_for_work(launch.context, log) : nullptr;
    std::optional<DebuggedLaunch> debugged;
    if (log.settings.debugs_kernels && !launch.is_wait()) debugged.emplace(entry, launch, arguments, log);
    const std::uint64_t substitute = debugged ? debugged->substitute() : 0;
    if (context != nullptr) mark_if_due(launch, stream_handle(launch.stream), *context, log);

    const GridIdWatch ids(is_kernel ? context : nullptr);
    if (is_kernel) launch.grid_ids = ids.to_come();
    if (is_replay && substitute != 0 && substitute != arguments[0]) launch.grid_ids = {};
    const std::uint64_t sequence = latest_launch = log_launch(launch, log);
    if (is_replay) check_graph_inputs(arguments[0], sequence, log);

    const Outcome outcome = substitute != 0               ? call_with_substitute(entry, arguments, substitute, log)
                            : is_work && is_choosing(log) ? call_and_count(entry, arguments, launch, log)
                                                          : call_driver(entry, arguments, log);
    const int result = static_cast<int>(outcome.result);
    if (call_log::Launch* logged = is_kernel ? log.launches.find(sequence) : nullptr) logged->grid_ids = ids.so_far();
    if (launch.kind == WorkKind::captured_kernel && result == cuda_success)
        note_captured_launch(stream_handle(launch.stream), launch, sequence);
    hold_exit_for_core(log);
    log_return(sequence, result, debugged && debugged->finish(result), log);
    return outcome;
}

[[gnu::noinline]] Outcome call_and_log_graph(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    const GridIdWatch ids(entry.role == Role::destroy_executable ? nullptr : context_for_work(current_context(), log));
    const Outcome outcome = call_driver(entry, arguments, log);
    if (static_cast<int>(outcome.result) != cuda_success) return outcome;
    log_graph_call(entry, arguments, ids.so_far(), log);
    if (is_choosing(log)) follow_matches_in_graph(entry, arguments, log);
    return outcome;
}

}  // namespace

Outcome call_driver(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    if (entry.wait_shape != nullptr) prepare_wait(entry, arguments, log);
    Outcome outcome =
        entry.is_overridden ? call_with_overrides(entry, arguments, log) : Outcome{arguments.pass_to(entry.function)};
    if (entry.wait_shape != nullptr && static_cast<int>(outcome.result) == cuda_success)
        outcome.result = result_of_wait(entry, arguments, log);
    return outcome;
}

std::uint64_t latest_launch_of_thread() { return latest_launch; }

Outcome call_and_log_work(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    if (is_choosing(log)) wait_while_work_is_held(entry.role, log);
    if (is_launch_or_wait(entry.role)) return call_and_log_launch(entry, arguments, log);
    if (is_about_executable_graph(entry.role)) return call_and_log_graph(entry, arguments, log);
    if (entry.role == Role::begin_capture) context_for_work(current_context(), log);  // It cannot be set up during one.
    if (entry.role == Role::free_memory) log_driver_free(entry, arguments, log);
    const Outcome outcome = call_driver(entry, arguments, log);
    if (static_cast<int>(outcome.result) != cuda_success) return outcome;
    switch (entry.role) {
        case Role::allocate:
        case Role::allocate_rows:
        case Role::map_memory: log_driver_allocation(entry, arguments, log); break;
        case Role::add_kernel_node:
        case Role::clone_graph:
        case Role::destroy_graph: follow_capture_sites(entry, arguments, log.launches.head); break;
        case Role::end_context: forget_dead_contexts(entry, arguments); break;
        default: break;
    }
    return outcome;
}

}  // namespace pycudadbg::runtime
