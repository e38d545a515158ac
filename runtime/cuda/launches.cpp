#include "runtime/cuda/launches.hpp"

#include "runtime/cuda/callers.hpp"
#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/connection.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/python_stack.hpp"
#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

using Kind = call_log::Launch::Kind;

// How a CUlaunchConfig starts.
struct LaunchConfiguration {
    call_log::Dimensions grid;
    call_log::Dimensions block;
    std::uint32_t shared_memory;
    std::uint64_t stream;
};

std::atomic<bool> may_have_queued_collective;

std::uint64_t current_context() {
    static DriverFunction<std::uint64_t*> ask{"cuCtxGetCurrent"};
    std::uint64_t context = 0;
    ask(&context);
    return context;
}

// A stream's work runs in that stream's context, whichever is current.
std::uint64_t context_of(std::uint64_t stream) {
    static DriverFunction<std::uint64_t, std::uint64_t*> ask{"cuStreamGetCtx"};
    std::uint64_t context = 0;
    return stream > per_thread_stream && ask(stream, &context) == cuda_success ? context : current_context();
}

// Since CUDA 13 it names a context, or with null the current one.
std::uint64_t awaited_context(const EntryPoint& entry, const Arguments& arguments) {
    const bool names_one = entry.cuda_version >= 13000 || entry.name() != entry.symbol.data();
    return names_one && arguments[0] != 0 ? arguments[0] : current_context();
}

bool is_collective(std::string_view kernel) {
    static constexpr auto marks =
        std::to_array<std::string_view>({"nccl", "nvshmem", "mscclpp", "cross_device_reduce", "all_reduce", "allreduce",
                                         "AllReduce", "all_gather", "reduce_scatter", "symm_mem", "symmetric_memory"});
    return std::ranges::any_of(marks,
                               [&](std::string_view mark) { return kernel.find(mark) != std::string_view::npos; });
}

// The launcher is asked once for each name.
bool is_glue(InternId kernel, const Arguments& arguments) {
    if (kernel == InternId{}) return false;
    const InternKey key = InternKey(InternKey::Of::kernel_origin).add(static_cast<std::uint64_t>(kernel));
    InternId verdict = find_interned(key);
    if (verdict == InternId{}) {
        const protocol::Answer answer = offer(protocol::KernelMet{caller_beyond_runtime(arguments)});
        verdict = intern_text(answer == protocol::Answer::glue_kernel ? "glue" : "the user's");
        remember_interned(key, verdict);
    }
    return text_of(verdict) == "glue";
}

}  // namespace

// It is exported, so that a stack shows by this name that its thread is in a launch.
extern "C" [[gnu::visibility("default"), gnu::noinline]] int pycudadbg_wait_in_LaunchKernel(std::uint64_t stream) {
    static DriverFunction<std::uint64_t> synchronize{"cuStreamSynchronize"};
    return synchronize(stream);
}

LaunchBlocker::LaunchBlocker(const call_log::Launch& launch, const Arguments& arguments, call_log::CallLog& log)
    : stream_(launch.stream % 4 == per_thread_stream ? per_thread_stream : launch.stream),
      blocks_(launch.kind == Kind::kernel) {
    static DriverFunction<std::uint64_t> query{"cuStreamQuery"};
    const bool may_hold_collective = launch.kind == Kind::graph || (blocks_ && is_collective(text_of(launch.kernel)));
    // A capture can begin through a function that we do not see.
    blocks_ = blocks_ && !may_hold_collective && !is_any_capture_under_way() && !is_capturing(stream_) &&
              (!may_have_queued_collective || query(stream_) == cuda_success);
    if (may_hold_collective || (launch.kind == Kind::kernel && !blocks_)) may_have_queued_collective = true;

    // Once a busy stream may mean a collective, glue that kept it busy would keep the user's kernels from blocking.
    const bool is_spared =
        blocks_ && !log.blocks_glue_kernels && !may_have_queued_collective && is_glue(launch.kernel, arguments);
    blocks_ = blocks_ && !is_spared;
    if (is_spared || may_have_queued_collective) log.has_unblocked_launches = true;
}

bool LaunchBlocker::wait() const { return blocks_ && pycudadbg_wait_in_LaunchKernel(stream_) == cuda_success; }

std::uint64_t explicit_stream(const EntryPoint& entry, std::uint64_t stream) {
    if (stream != 0) return stream;
    return entry.has_per_thread_stream ? per_thread_stream : legacy_stream;
}

KernelLaunch kernel_launch_in(const EntryPoint& entry, const Arguments& arguments) {
    if (entry.role == Role::launch_configured_kernel) {
        const auto* given = arguments.pointer<const LaunchConfiguration>(0);
        if (given == nullptr) return {};
        return {arguments[1], given->grid, given->block, given->shared_memory, given->stream};
    }
    const auto size = [&](std::size_t index) { return static_cast<std::uint32_t>(arguments[index]); };
    return {arguments[0], {size(1), size(2), size(3)}, {size(4), size(5), size(6)}, size(7), arguments[8]};
}

call_log::Launch describe_launch(const EntryPoint& entry, const Arguments& arguments) {
    call_log::Launch launch{.thread = this_thread_id()};
    if (entry.role == Role::wait_for_context) {
        launch.kind = Kind::context_wait;
        launch.context = awaited_context(entry, arguments);
        return launch;
    }
    if (entry.role == Role::wait_for_stream) {
        launch.kind = Kind::stream_wait;
        launch.stream = explicit_stream(entry, arguments[0]);
    } else if (entry.role == Role::launch_graph) {
        launch.kind = Kind::graph;
        launch.stream = explicit_stream(entry, arguments[1]);
    } else {
        const KernelLaunch kernel = kernel_launch_in(entry, arguments);
        launch.stream = explicit_stream(entry, kernel.stream);
        launch.kind = is_any_capture_under_way() && is_capturing(launch.stream) ? Kind::captured_kernel : Kind::kernel;
        launch.kernel = kernel_name(kernel.handle);
        launch.grid = kernel.grid;
        launch.block = kernel.block;
    }
    launch.context = context_of(launch.stream);
    launch.stream = stream_identity(launch.stream);
    if (launch.kind == Kind::stream_wait) return launch;
    launch.stack = python_stack();
    launch.backward_caller = backward_callers_stack();
    return launch;
}

}  // namespace pycudadbg::runtime
