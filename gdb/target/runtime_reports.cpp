#include "gdb/target/runtime_reports.hpp"

#include <fmt/core.h>

#include "core/crash/crash_causes.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::gdb {

using protocol::Answer;

void RuntimeReports::answer(const core::RuntimeReport& report, bool is_serving_user) {
    if (Agent::is_for_it(report)) return parts_.process.agent.on_report(report);
    const Answer answer = answer_to(report, is_serving_user);
    report.answer(std::max(answer, std::exchange(owed_, Answer::proceed)));
}

void RuntimeReports::consult_call_log() {
    if (const core::CallLogReader* log = parts_.process.call_log.get())
        parts_.plans.stacks.consult([log](const core::KernelIdentity& kernel) { return core::attribute(*log, kernel); },
                                    log);
}

Answer RuntimeReports::answer_to(const core::RuntimeReport& report, bool is_serving_user) {
    if (const auto* opened = report.as<protocol::LibraryOpened>())
        return on_library_opened(report.library, opened->load_bias);
    if (const auto* closed = report.as<protocol::LibraryClosed>()) return on_library_closed(closed->load_bias);
    if (report.is<protocol::CallLogOffered>()) return on_call_log_offered(report);
    if (const auto* error = report.as<protocol::CudaError>())
        return on_cuda_error(report.thread, *error, !is_serving_user);
    if (const auto* error = report.as<protocol::SanitizerError>(); error != nullptr && !is_serving_user)
        return on_sanitizer_error(report.thread, {error->crash});
    if (const auto* kernel = report.as<protocol::KernelMet>())
        return parts_.glue_kernels.are_launched_from({kernel->launcher}) ? Answer::glue_kernel : Answer::proceed;
    if (report.is<protocol::Crashed>()) parts_.signal_plan.expect_repeat();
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

Answer RuntimeReports::on_call_log_offered(const core::RuntimeReport& report) {
    using Errors = call_log::Settings::Errors;
    const call_log::Settings settings{
        .records_launches = true,
        .blocks_launches = parts_.blocking == Blocking::by_interposer,
        .reported_errors = parts_.plans.breakpoints.filters().cuda_errors ? Errors::all : Errors::faults};
    parts_.process.call_log = core::CallLogReader::accept(report, settings, parts_.plans.listener);
    consult_call_log();
    parts_.glue_kernels.choose_launches_to_block(parts_.plans.stepper.thread().has_value());
    return Answer::proceed;
}

Answer RuntimeReports::on_cuda_error(core::OsThreadId thread, const protocol::CudaError& error, bool may_stop) {
    if (error.result == call_log::cuda_out_of_resources && !std::exchange(has_explained_failed_launch_, true)) {
        if (const auto finding = explain_lack_of_resources(parts_.process.libraries.loaded(), parts_.plans.user_code))
            parts_.plans.listener(*finding);
    }
    const auto& log = parts_.process.call_log;
    if (!log || !parts_.plans.breakpoints.filters().cuda_errors || !may_stop) return Answer::proceed;
    parts_.runtime_plan.expect(thread,
                               {.reason = StopReason::cuda_error,
                                .detail = fmt::format("{} returned {}", log->entry_point_name(error.entry_point),
                                                      core::cuda_result_name(error.result))});
    return Answer::stop;
}

Answer RuntimeReports::on_sanitizer_error(core::OsThreadId thread, core::Address crash) {
    if (parts_.signal_plan.has_shown_crash()) return Answer::proceed;  // The signal that it caught was a stop.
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
