#include "runtime/cuda/hidden_faults.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/launches.hpp"
#include "runtime/support/freestanding.hpp"

// What atexit calls.
extern "C" int __cxa_atexit(void (*function)(void*), void* argument, void* library);

namespace pycudadbg::runtime {

struct WaitShape {
    // It comes after a call that waits for other streams too, or that it would keep from succeeding.
    enum class Marker { none, before, after };

    std::string_view name;
    Marker marker;
    bool waits = true;
};

namespace {

using Marker = WaitShape::Marker;

constexpr auto wait_shapes = std::to_array<WaitShape>({
    {"cuCtxSynchronize", Marker::after},
    {"cuEventElapsedTime", Marker::none},
    {"cuEventQuery", Marker::none},
    {"cuEventRecord", Marker::before, false},
    {"cuEventRecordWithFlags", Marker::before, false},
    {"cuEventSynchronize", Marker::none},
    {"cuMemcpy2DAsync", Marker::before},  // To pageable memory, these copies wait too.
    {"cuMemcpy3DAsync", Marker::before},
    {"cuMemcpyAsync", Marker::before},
    {"cuMemcpyAtoHAsync", Marker::before},
    {"cuMemcpyDtoHAsync", Marker::before},
    {"cuStreamQuery", Marker::after},
    {"cuStreamSynchronize", Marker::before},
});
constexpr WaitShape blocking_copy{"", Marker::before};
constexpr WaitShape blocking_launch{"", Marker::after};

constexpr timespec poll_period{0, 1'000'000};

DriverFunction<std::uint64_t*, unsigned> create_event{"cuEventCreate"};
DriverFunction<std::uint64_t, std::uint64_t> record_event{"cuEventRecord"};
DriverFunction<std::uint64_t> destroy_event{"cuEventDestroy_v2"};

pid_t process_that_launched = 0;

bool expects_cores(const call_log::CallLog& log) { return log.settings.gpu_core_names.front().front() != '\0'; }

bool has_written_core(const call_log::CallLog& log) {
    return std::ranges::any_of(log.settings.gpu_core_names, [](const call_log::Text& name) {
        return name.front() != '\0' && call(SYS_faccessat, AT_FDCWD, word(name.data()), F_OK) == 0;
    });
}

bool put_marker(std::uint64_t stream) {
    std::uint64_t event = 0;
    if ((is_any_capture_under_way() && is_capturing(stream)) || create_event(&event, 0) != cuda_success) return false;
    const bool is_put = record_event(event, stream) == cuda_success;
    destroy_event(event);
    return is_put;
}

int await_fault() {
    static DriverFunction<> synchronize{"cuCtxSynchronize"};
    // For the whole process, as a context on another GPU may never get the error.
    static std::atomic<int> polls_left = 10'000;
    while (true) {
        const int result = synchronize();
        if (call_log::is_gpu_fault(result)) return result;
        if (polls_left <= 0) return cuda_success;
        --polls_left;
        nanosleep(&poll_period, nullptr);
    }
}

// On a stream of its own, and not for long, as a kernel that never ends does not keep a program from exiting.
void await_core_at_exit(void* given) {
    static DriverFunction<std::uint64_t*, unsigned> create_stream{"cuStreamCreate"};
    static DriverFunction<std::uint64_t> query{"cuStreamQuery"};
    constexpr unsigned non_blocking = 1;
    constexpr int most_polls = 2'000;
    std::uint64_t stream = 0;
    if (getpid() != process_that_launched || create_stream(&stream, non_blocking) != cuda_success) return;
    put_marker(stream);
    for (int polls = 0; polls < most_polls && query(stream) == call_log::cuda_not_ready; ++polls)
        nanosleep(&poll_period, nullptr);
    if (has_written_core(*static_cast<const call_log::CallLog*>(given))) await_fault();
}

}  // namespace

// In place, as setenv is not safe beside other threads.
void disarm_gpu_cores() {
    if (char* value = std::getenv(call_log::gpu_core_variable); value != nullptr && *value == '1') *value = '0';
}

const WaitShape* wait_shape_of(const EntryPoint& entry, const call_log::CallLog& log) {
    const std::string_view name = entry.name();
    if (const auto* found = std::ranges::find(wait_shapes, name, &WaitShape::name); found != wait_shapes.end())
        return found;
    if (name.starts_with("cuMemcpy") && !name.ends_with("Async")) return &blocking_copy;
    return log.launches_block && is_launch_or_wait(entry.role) ? &blocking_launch : nullptr;
}

void prepare_wait(const EntryPoint& entry, const Arguments& arguments, const call_log::CallLog& log) {
    if (expects_cores(log) && entry.wait_shape->marker == Marker::before) put_marker(stream_of(entry, arguments));
}

int result_of_wait(const EntryPoint& entry, const Arguments& arguments, const call_log::CallLog& log) {
    static DriverFunction<std::uint64_t> synchronize{"cuStreamSynchronize"};
    if (!entry.wait_shape->waits) return cuda_success;
    if (!expects_cores(log)) return log.true_fault_result;
    if (entry.wait_shape->marker == Marker::after && !is_any_capture_under_way()) {
        const std::uint64_t stream = stream_of(entry, arguments);
        const int result = put_marker(stream) ? synchronize(stream) : cuda_success;
        if (call_log::is_gpu_fault(result)) return result;
    }
    return has_written_core(log) ? await_fault() : cuda_success;
}

// Only now, so that it comes before the driver's own clean-up.
void hold_exit_for_core(const call_log::CallLog& log) {
    if (process_that_launched != 0 || !expects_cores(log)) return;
    process_that_launched = getpid();
    __cxa_atexit(await_core_at_exit, const_cast<call_log::CallLog*>(&log), nullptr);  // NOLINT(*-const-cast): only read
}

}  // namespace pycudadbg::runtime
