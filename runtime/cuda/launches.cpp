#include "runtime/cuda/launches.hpp"

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/connection.hpp"
#include "runtime/cuda/graph_log.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/lingering_launches.hpp"
#include "runtime/cuda/parameters.hpp"
#include "runtime/cuda/python_stack.hpp"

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

// Since CUDA 13 it names a context, or with null the current one.
std::uint64_t awaited_context(const EntryPoint& entry, const Arguments& arguments) {
    const bool names_one = entry.cuda_version >= 13000 || entry.name() != entry.symbol.data();
    return names_one && arguments[0] != 0 ? arguments[0] : current_context();
}

}  // namespace

std::uint64_t current_context() {
    static DriverFunction<std::uint64_t*> ask{"cuCtxGetCurrent"};
    std::uint64_t context = 0;
    ask(&context);
    return context;
}

std::uint64_t context_of(std::uint64_t stream) {
    static DriverFunction<std::uint64_t, std::uint64_t*> ask{"cuStreamGetCtx"};
    std::uint64_t context = 0;
    return stream > per_thread_stream && ask(stream, &context) == cuda_success ? context : current_context();
}

int current_device() {
    static DriverFunction<int*> ask{"cuCtxGetDevice"};
    int device = 0;
    ask(&device);
    return device;
}

std::uint64_t explicit_stream(const EntryPoint& entry, std::uint64_t stream) {
    if (stream != 0) return stream;
    return entry.has_per_thread_stream ? per_thread_stream : legacy_stream;
}

KernelLaunch kernel_launch_in(const EntryPoint& entry, const Arguments& arguments) {
    if (entry.role == Role::launch_configured_kernel) {
        const auto* given = arguments.pointer<const LaunchConfiguration>(0);
        if (given == nullptr) return {};
        return {arguments[1],
                given->grid,
                given->block,
                given->shared_memory,
                given->stream,
                arguments.pointer<void*>(2),
                arguments.pointer<void*>(3)};
    }
    const auto size = [&](std::size_t index) { return static_cast<std::uint32_t>(arguments[index]); };
    void** extra = entry.role == Role::launch_cooperative_kernel ? nullptr : arguments.pointer<void*>(10);
    return {arguments[0],
            {size(1), size(2), size(3)},
            {size(4), size(5), size(6)},
            size(7),
            arguments[8],
            arguments.pointer<void*>(9),
            extra};
}

std::uint64_t stream_of(const EntryPoint& entry, const Arguments& arguments) {
    if (launches_kernel(entry.role)) return explicit_stream(entry, kernel_launch_in(entry, arguments).stream);
    return explicit_stream(entry, entry.stream_argument ? arguments[*entry.stream_argument] : 0);
}

call_log::Launch describe_launch(const EntryPoint& entry, const Arguments& arguments, call_log::CallLog& log) {
    call_log::Launch launch{.thread = this_thread_id()};
    if (entry.role == Role::wait_for_context) {
        launch.kind = Kind::context_wait;
        launch.context = awaited_context(entry, arguments);
        return launch;
    }
    launch.stream = stream_of(entry, arguments);
    if (entry.role == Role::wait_for_stream) {
        launch.kind = Kind::stream_wait;
    } else if (entry.role == Role::launch_graph) {
        launch.kind = Kind::graph;
        number_replay(arguments[0], launch);
    } else {
        const KernelLaunch kernel = kernel_launch_in(entry, arguments);
        launch.kind = is_any_capture_under_way() && is_capturing(launch.stream) ? Kind::captured_kernel : Kind::kernel;
        launch.kernel = kernel_name(kernel.handle);
        launch.grid = kernel.grid;
        launch.block = kernel.block;
        if (launch.kind == Kind::kernel)
            launch.parameters = ParameterLayout(kernel.handle).keep(kernel, log.parameters);
    }
    launch.context = context_of(launch.stream);
    launch.stream = stream_identity(launch.stream);
    if (launch.kind == Kind::stream_wait) return launch;
    launch.stack = python_stack();
    launch.backward_caller = backward_callers_stack();
    return launch;
}

std::uint64_t log_launch(const call_log::Launch& launch, call_log::CallLog& log) {
    return log.launches.add(launch, [&](const call_log::Launch& oldest) { retire_launch(oldest, log); });
}

void log_return(std::uint64_t sequence, int result, bool has_ended, call_log::CallLog& log) {
    call_log::Launch* launch = log.launches.find(sequence);
    if (launch == nullptr) return;
    launch->result = static_cast<std::uint16_t>(result);
    launch->return_time_ns = now_ns(CLOCK_REALTIME_COARSE);
    launch->has_ended = has_ended;
    std::atomic_ref(launch->returned_at).store(log.launches.head, std::memory_order_release);
    if (log.has_gpu_debugger && (has_ended || launch->is_wait())) ++log.waits_ended;
    if (result == cuda_success && launch->is_wait()) note_wait(*launch, sequence, log);
}

}  // namespace pycudadbg::runtime
