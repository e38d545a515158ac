// The way of each call from its stub to the driver and back.
#include <cerrno>
#include <ctime>
#include <utility>

#include "runtime/cuda/callers.hpp"
#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/check_hooks.hpp"
#include "runtime/cuda/chosen_launch.hpp"
#include "runtime/cuda/connection.hpp"
#include "runtime/cuda/fault_wait.hpp"
#include "runtime/cuda/graphs.hpp"
#include "runtime/cuda/hidden_faults.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/cuda/kernel_verdicts.hpp"
#include "runtime/cuda/launch_queue.hpp"
#include "runtime/cuda/launches.hpp"
#include "runtime/cuda/overrides.hpp"
#include "runtime/cuda/python_stack.hpp"
#include "runtime/cuda/work_log.hpp"
#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::CallLog;

// What the driver, a profiler in it or a replacement calls in turn is not the program's doing.
thread_local bool is_in_call = false;

void prepare(EntryPoint& entry, const Connection& connection) {
    call_log::EntryPoint& published = connection.log->entry_points[entry.index()];
    copy_text(entry.name(), published.name);
    published.has_narrow_arguments = entry.has_narrow_arguments();
    find_overrides(entry, *connection.log);
    entry.stream_argument = stream_argument_of(entry.name());
    entry.wait_shape = wait_shape_of(entry, *connection.log);
    connection.log->entry_points_missed = count_missed_entry_points();
    entry.prepared_for.store(connection.number, std::memory_order_release);
}

// False if the launcher has read nothing for a second or more.
bool wait_for_room(CallLog& log) {
    constexpr std::uint64_t most_unread = decltype(log.calls)::size - 4096;  // Other threads may be past this check.
    constexpr timespec pause{0, 100'000};
    constexpr int most_pauses = 10'000;
    static call_log::Counter stalled_at = ~std::uint64_t{0};

    std::uint64_t read = log.calls_read;
    for (int pauses = 0; log.calls.head - read > most_unread; ++pauses) {
        if (pauses == most_pauses) stalled_at = read;
        if (stalled_at == read) return false;
        nanosleep(&pause, nullptr);
        if (const std::uint64_t now = log.calls_read; now != std::exchange(read, now)) pauses = 0;
    }
    return true;
}

void record_call(const EntryPoint& entry, const Arguments& arguments, CallLog& log, call_log::Call& call) {
    call.entry_point = entry.index();
    call.thread = this_thread_id();
    call.stack = python_stack();
    if (call.stack == InternId{}) call.stack = backward_callers_stack();
    call.callers = native_callers(arguments, call.stack);
    std::ranges::copy(arguments.integers, call.arguments.begin());
    if (launches_kernel(entry.role)) {
        const auto [handle, grid, block, shared_memory, stream, parameters, extra] = kernel_launch_in(entry, arguments);
        call.text = kernel_name(handle);
        call.arguments = {grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_memory, stream};
    } else if (entry.role == Role::allocate) {
        const bool has_address = call.result == cuda_success && !entry.has_narrow_arguments();
        call.arguments[0] = has_address ? *arguments.pointer<std::uint64_t>(0) : 0;
    } else if (entry.role == Role::find_kernel || entry.role == Role::find_entry_point) {
        const auto* name = arguments.pointer<const char>(entry.role == Role::find_kernel ? 2 : 0);
        if (name != nullptr) call.text = intern_text(name);
    }
    if (wait_for_room(log)) {
        log.calls.add(call);
    } else {
        ++log.calls_dropped;
    }
}

void learn_from_success(const EntryPoint& entry, const Arguments& arguments, const call_log::Settings& settings) {
    const auto handle = [&] { return *arguments.pointer<std::uint64_t>(0); };
    switch (entry.role) {
        case Role::find_entry_point: {
            constexpr std::uint64_t per_thread_flag = 2;
            // PyTorch asks for its device several times a launch, which is of interest only to a trace.
            if (!settings.records_calls && std::string_view(arguments.pointer<const char>(0)).starts_with("cuCtxGet"))
                return;
            void*& function = *arguments.pointer<void*>(1);
            function = stub_for(function, arguments.pointer<const char>(0), static_cast<int>(arguments[2]),
                                (arguments[3] & per_thread_flag) != 0);
            return;
        }
        case Role::find_kernel: return learn_kernel_name(handle(), intern_text(arguments.pointer<const char>(2)));
        case Role::convert_kernel: return learn_kernel_name(handle(), kernel_name(arguments[1]));
        case Role::unload_module:
        case Role::end_context: return doubt_kernel_names();
        case Role::begin_capture: return note_capture(explicit_stream(entry, arguments[0]));
        case Role::destroy_stream: return forget_capture(arguments[0]);
        default: return;
    }
}

void report_modules(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    const auto loaded = [&](std::uint64_t image) {
        return protocol::ModuleLoaded{*arguments.pointer<std::uint64_t>(0), image,
                                      entry.name().starts_with("cuLibrary")};
    };
    switch (entry.role) {
        case Role::initialize: log.architecture = architecture_of(0); return;
        case Role::load_module: report(loaded(arguments[1])); return;
        case Role::load_module_file: report(loaded(0), arguments.pointer<const char>(1)); return;
        case Role::unload_module: report(protocol::ModuleUnloaded{arguments[0]}); return;
        default: return;
    }
}

void follow_device_code(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    const bool is_about_graph = entry.role == Role::add_kernel_node || is_about_executable_graph(entry.role);
    if (log.settings.debugs_kernels || is_choosing(log)) report_modules(entry, arguments, log);
    if (log.settings.debugs_kernels && is_about_graph) follow_graph_call(entry, arguments, log);
}

void report_error(const EntryPoint& entry, int result, CallLog& log) {
    using Errors = call_log::Settings::Errors;
    const Errors wanted = log.settings.reported_errors;
    const bool is_fault = call_log::is_gpu_fault(result);
    if (is_fault) log.has_met_fault = true;
    if (wanted == Errors::none) return;
    if (is_fault) {
        // Every later call repeats it. Each thread waits once, so that none ends the process as a GPU core is written.
        static thread_local unsigned reported_on = 0;
        if (std::exchange(reported_on, connection().number) == connection().number) return;
        if (log.stack_that_met_fault == InternId{}) log.stack_that_met_fault = python_stack();
    } else if ((wanted == Errors::faults && result != call_log::cuda_out_of_resources) ||
               is_routine_result(entry.name(), result, entry.cuda_version != 0)) {
        return;
    }
    report(protocol::CudaError{result, entry.index()});
}

std::uint64_t call_and_record(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    const call_log::Settings& settings = log.settings;
    notice_backward_caller();
    if (settings.records_launches) wait_for_room_in_queue(entry, arguments, settings);
    const std::uint64_t start = settings.records_calls ? now_ns() : 0;
    const bool starts_debugged_driver = entry.role == Role::initialize && settings.debugs_kernels;
    if (starts_debugged_driver) ask_for_fault_wait();
    const Outcome outcome = settings.checks_operations  ? call_and_check(entry, arguments, log)
                            : settings.records_launches ? call_and_log_work(entry, arguments, log)
                                                        : call_driver(entry, arguments, log);
    if (starts_debugged_driver) stop_asking_for_fault_wait();
    const std::uint64_t end = settings.records_calls ? now_ns() : 0;
    const int result = static_cast<int>(outcome.result);
    const int drivers_errno = errno;

    if (entry.role != Role::poll)
        log.progress.store(log.progress.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if (result == cuda_success) learn_from_success(entry, arguments, settings);
    if (result == cuda_success) follow_device_code(entry, arguments, log);
    // Of its errors, some end the capture and some do not.
    if (entry.role == Role::end_capture) forget_capture_if_ended(explicit_stream(entry, arguments[0]));
    if (settings.records_calls) {
        call_log::Call made{
            .result = result, .was_overridden = outcome.was_overridden, .start_ns = start, .duration_ns = end - start};
        record_call(entry, arguments, log, made);
    }
    if (result != cuda_success) report_error(entry, result, log);
    errno = drivers_errno;
    return call_log::is_gpu_fault(result) && log.true_fault_result != 0 ? log.true_fault_result.load() : outcome.result;
}

}  // namespace

extern "C" [[gnu::used]] std::uint64_t pycudadbg_intercept(const Arguments& arguments) {
    EntryPoint* entry = entry_point_for(arguments);
    if (entry == nullptr) return cuda_not_found;
    if (is_in_call) return arguments.pass_to(entry->function);
    const Connection& current = connection();
    if (current.log == nullptr) return arguments.pass_to(entry->function);

    is_in_call = true;
    if (entry->prepared_for.load(std::memory_order_acquire) != current.number) prepare(*entry, current);
    const std::uint64_t result = call_and_record(*entry, arguments, *current.log);
    is_in_call = false;
    return result;
}

}  // namespace pycudadbg::runtime
