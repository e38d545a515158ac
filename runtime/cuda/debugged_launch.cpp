#include "runtime/cuda/debugged_launch.hpp"

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/graphs.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/kernel_verdicts.hpp"
#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

using LaunchKind = call_log::Launch::Kind;

std::atomic<bool> may_have_queued_collective;
std::atomic<bool> has_queued_launches;

int make_ready(const KernelCopy& copy, const KernelLaunch& kernel, std::uint64_t stream) {
    if (!copy.can_have_block_of(volume_of(kernel.block))) return call_log::cuda_out_of_resources;
    const int result = copy.take_attributes();
    return result != cuda_success ? result : copy.take_constants(stream);
}

void count_end(void* ended) { ++*static_cast<call_log::Counter*>(ended); }

}  // namespace

// It is exported, so that a stack shows by this name that its thread is in a launch.
extern "C" [[gnu::visibility("default"), gnu::noinline]] int pycudadbg_wait_in_LaunchKernel(std::uint64_t stream) {
    static DriverFunction<std::uint64_t> synchronize{"cuStreamSynchronize"};
    return synchronize(stream);
}

DebuggedLaunch::DebuggedLaunch(const EntryPoint& entry, const call_log::Launch& launch, const Arguments& arguments,
                               call_log::CallLog& log)
    : log_(log), stream_(stream_handle(launch.stream)) {
    bool should_block = false;
    const bool has_orders = log.verdict_epoch != 0 || log.has_gpu_debugger;
    if (launch.kind == LaunchKind::captured_kernel) {
        follow_graph_call(entry, arguments, log);
    } else if (has_orders && launch.kind == LaunchKind::kernel) {
        should_block = follow_orders(kernel_launch_in(entry, arguments), launch.context, arguments);
    } else if (has_orders && launch.kind == LaunchKind::graph && !is_capturing(stream_)) {
        const Replay replay = prepare_replay(arguments[0], stream_, arguments, log);
        substitute_ = replay.graph;
        needs_debugger_ = replay.needs_debugger;
        should_block = replay.should_block;
    }
    if (!needs_debugger_ && launch.kind != LaunchKind::captured_kernel) wait_while_launches_are_held();
    decide_on_blocking(launch, should_block && log.settings.blocks_launches);
    if (blocks_ && has_queued_launches.exchange(false)) wait_for_earlier_launches(launch);
    if (!needs_debugger_) return;
    ++log.debugged_launches_begun;  // First, so that the debugger does not leave once it has been seen to be there.
    if (!log.is_debugger_ready) report(protocol::LaunchDue{});
}

bool DebuggedLaunch::follow_orders(const KernelLaunch& kernel, std::uint64_t context, const Arguments& arguments) {
    KernelOrders orders = orders_for(kernel, context, arguments, log_);
    while (orders.verdict.copy != 0) {
        // A capture can begin through a function that we do not see. Its graph must have the original.
        if (is_capturing(stream_)) return false;
        const int result = make_ready(orders.copy, kernel, stream_);
        if (result == cuda_success) break;
        orders = give_up_on_copy(orders.verdict.copy, result) ? orders_for(kernel, context, arguments, log_)
                                                              : KernelOrders{};
    }
    substitute_ = orders.copy.function;
    needs_debugger_ = orders.verdict.needs_debugger;
    // Once a busy stream may mean a collective, glue that kept it busy would keep the user's kernels from blocking.
    const bool is_spared = orders.verdict.is_glue && !log_.blocks_glue_kernels && !may_have_queued_collective;
    return needs_debugger_ || substitute_ != 0 || (log_.has_gpu_debugger && !is_spared);
}

// It is counted before it looks, so that either it sees the hold or the launcher sees it.
void DebuggedLaunch::wait_while_launches_are_held() {
    constexpr timespec pause{0, 500'000};
    while (log_.has_gpu_debugger || log_.holds_launches) {
        ++log_.launches_under_way;
        is_counted_ = !log_.holds_launches;
        if (is_counted_) return;
        --log_.launches_under_way;
        while (log_.holds_launches) nanosleep(&pause, nullptr);
    }
}

void DebuggedLaunch::decide_on_blocking(const call_log::Launch& launch, bool is_wanted) {
    static DriverFunction<std::uint64_t> query{"cuStreamQuery"};
    if (launch.kind == LaunchKind::captured_kernel) return;
    const bool may_hold_collective = launch.kind == LaunchKind::graph ? !is_wanted : is_collective(launch.kernel);
    blocks_ = is_wanted && !may_hold_collective && !is_any_capture_under_way() && !is_capturing(stream_) &&
              (!may_have_queued_collective || query(stream_) == cuda_success);
    if (may_hold_collective) may_have_queued_collective.store(true, std::memory_order_relaxed);
    if (blocks_) return;
    has_queued_launches.store(true, std::memory_order_relaxed);
    log_.has_unblocked_launches = true;
}

// Otherwise a stop could be in any of them, and its launch would not be known.
void DebuggedLaunch::wait_for_earlier_launches(const call_log::Launch& launch) const {
    static DriverFunction<std::uint64_t> synchronize{"cuStreamSynchronize"};
    const std::uint64_t sequence = log_launch(
        {.kind = LaunchKind::stream_wait, .thread = launch.thread, .context = launch.context, .stream = launch.stream},
        log_);
    log_return(sequence, synchronize(stream_), false, log_);
}

bool DebuggedLaunch::finish(int result) const {
    static DriverFunction<std::uint64_t, void (*)(void*), void*> call_after{"cuLaunchHostFunc"};
    const bool is_queued = result == cuda_success;
    const bool has_ended = is_queued && blocks_ && pycudadbg_wait_in_LaunchKernel(stream_) == cuda_success;
    call_log::Counter& ended = log_.debugged_launches_ended;
    if (needs_debugger_ && (!is_queued || blocks_ || call_after(stream_, count_end, &ended) != cuda_success)) ++ended;
    if (is_counted_) --log_.launches_under_way;
    return has_ended;
}

}  // namespace pycudadbg::runtime
