#include "gdb/target/runtime_reports.hpp"

#include <fmt/core.h>

#include "core/crash/crash_causes.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::gdb {

using protocol::Answer;

bool is_stop(const protocol::CudaError& error, const ExceptionFilters& filters, const ProcessParts& process) {
    const bool is_missed_fault = call_log::is_gpu_fault(error.result) && filters.gpu_faults &&
                                 !process.crashes.has_gpu_fault && !process.kernels.has_fault();
    return process.kernels.call_log() && (filters.cuda_errors || is_missed_fault);
}

void RuntimeReports::answer(const core::RuntimeReport& report, bool is_serving_user) {
    if (Agent::is_for_it(report)) return parts_.process.agent.on_report(report);
    const Answer answer = answer_to(report, is_serving_user);
    report.answer(std::max(answer, std::exchange(owed_, Answer::proceed)));
}

Answer RuntimeReports::answer_to(const core::RuntimeReport& report, bool is_serving_user) {
    if (const auto* opened = report.as<protocol::LibraryOpened>())
        return on_library_opened(report.library, opened->load_bias);
    if (const auto* closed = report.as<protocol::LibraryClosed>()) return on_library_closed(closed->load_bias);
    if (report.is<protocol::LaunchDue, protocol::CopyLoaded>()) return on_device_code(report);
    if (const auto* error = report.as<protocol::CudaError>())
        return on_cuda_error(report.thread, *error, !is_serving_user);
    if (const auto* error = report.as<protocol::SanitizerError>(); error != nullptr && !is_serving_user)
        return on_sanitizer_error(report.thread, {error->crash});
    if (report.is<protocol::OperationsLogged>() && !is_serving_user) {
        parts_.runtime_plan.expect(report.thread, parts_.process.kernels.nan_stops().take_stop(report.thread));
        return Answer::stop;
    }
    CrashHistory& crashes = parts_.process.crashes;
    // The crash handler is about to raise its signal again.
    if (const auto* crash = report.as<protocol::Crashed>(); crash != nullptr && crash->is_fatal)
        crashes.expects_repeat = crashes.last.has_value();
    return Answer::proceed;
}

Answer RuntimeReports::on_library_opened(const core::Path& path, std::uint64_t load_bias) {
    wait_for_stepped_thread();
    const auto library = parts_.process.libraries.add(path, load_bias);
    if (!library) return Answer::proceed;
    const bool needs_traps =
        parts_.plans.traps.is_armed() && library->debug_info() != nullptr && parts_.plans.user_code.owns(*library);
    const bool changes_conditions = library->is_gpu_driver() && parts_.plans.sites.has_host_code();
    if (changes_conditions) parts_.plans.sites.look_again();
    return std::max(parts_.symbols.library_opened(library),
                    needs_traps || changes_conditions ? Answer::stop : Answer::proceed);
}

Answer RuntimeReports::on_library_closed(std::uint64_t load_bias) {
    wait_for_stepped_thread();
    const auto library = parts_.process.libraries.remove(load_bias);
    return library ? parts_.symbols.library_closed(library) : Answer::proceed;
}

// The GPU has loaded code, in which the debugger's breakpoints may be wanted or not.
Answer RuntimeReports::on_device_code(const core::RuntimeReport& report) {
    if (!parts_.plans.debugger.has_gpu()) return Answer::proceed;
    if (report.is<protocol::LaunchDue>()) parts_.process.kernels.note_due_launch(report.thread);
    parts_.plans.sites.look_again();
    return Answer::stop;
}

Answer RuntimeReports::on_cuda_error(core::OsThreadId thread, const protocol::CudaError& error, bool may_stop) {
    if (!may_stop || !is_stop(error, parts_.plans.breakpoints.filters(), parts_.process)) return Answer::proceed;
    const auto& log = parts_.process.kernels.call_log();
    parts_.runtime_plan.expect(thread,
                               {.reason = StopReason::cuda_error,
                                .detail = fmt::format("{} returned {}", log->entry_point_name(error.entry_point),
                                                      core::cuda_result_name(error.result))});
    return Answer::stop;
}

Answer RuntimeReports::on_sanitizer_error(core::OsThreadId thread, core::Address crash) {
    if (parts_.process.crashes.last) return Answer::proceed;  // The signal that it caught was a stop.
    parts_.runtime_plan.expect(thread,
                               {.reason = StopReason::exception,
                                .detail = core::describe_sanitizer_error(*parts_.process.target.memory(), crash)});
    return Answer::stop;
}

// From gdb 15, a stop that overtakes the end of a thread that is being stepped makes the next `continue` hang.
void RuntimeReports::wait_for_stepped_thread() const {
    if (parts_.plans.stepper.thread())
        core::wait_until_collected(parts_.plans.selection.view().os_thread, std::chrono::milliseconds(500));
}

}  // namespace pycudadbg::gdb
