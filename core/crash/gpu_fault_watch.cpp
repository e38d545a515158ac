#include "core/crash/gpu_fault_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/crash/evidence_folder.hpp"
#include "core/crash/sanitizer.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/cuda/gpu_core.hpp"
#include "core/cuda/gpu_signals.hpp"
#include "core/numbers/check_setup.hpp"
#include "core/replay/launch_selector.hpp"

namespace pycudadbg::core {
namespace {

// A program can hear of a fault before the driver has begun its GPU core.
constexpr std::chrono::seconds wait_for_gpu_core{2};
constexpr std::chrono::seconds wait_for_more_of_it{10};
constexpr std::chrono::seconds time_to_see_hang{60};

int result_in(const RuntimeReport& cuda_error) { return cuda_error.as<protocol::CudaError>()->result; }

}  // namespace

void GpuFaultWatch::prepare(WrappedProgram& program) {
    Launch& launch = program.launch();
    launch.inject(RuntimePart::cuda_interposer);
    if (options_.sanitizes) {
        run_under_sanitizer(launch, sanitizer_log());
    } else {
        cores_.emplace(scratch_, launch.environment());
        program.wake_for_new_files_in(scratch_);
    }
}

std::shared_ptr<CallLogReader> GpuFaultWatch::on_call_log_offered(const RuntimeReport& report) {
    call_log::Settings settings{.records_launches = true,
                                .records_blocks = options_.records_blocks,
                                .reported_errors = call_log::Settings::Errors::faults};
    if (options_.hang_limit)
        settings.seconds_out_of_queue =
            std::chrono::ceil<std::chrono::seconds>(*options_.hang_limit + time_to_see_hang).count();
    Incident blank = publisher_.incident_in(report.pid);
    std::shared_ptr shared = CallLogReader::accept(report, options_.nans ? with_checks(settings) : settings, listener_);
    if (!shared) return nullptr;
    const bool writes_core = cores_ && cores_->configure(report.pid, shared->raw());
    users_.insert_or_assign(report.pid, GpuUser{shared, std::move(blank), writes_core});
    return shared;
}

void GpuFaultWatch::on_cuda_error(RuntimeReport report) {
    const auto user = users_.find(report.pid);
    if (user == users_.end() || !call_log::is_gpu_fault(result_in(report)))
        return report.answer(protocol::Answer::proceed);
    on_gpu_fault(user->second, std::move(report));
}

void GpuFaultWatch::on_graph_input_freed(const RuntimeReport& report) {
    const auto user = users_.find(report.pid);
    if (user == users_.end() || !user->second.shared) return;
    if (const auto finding =
            freed_inputs_.for_report(*report.as<protocol::GraphInputFreed>(), *user->second.shared, user_code_))
        listener_(*finding);
}

bool GpuFaultWatch::takes_crash(const RuntimeReport& report) {
    meet_unknown_writers();
    const auto found = users_.find(report.pid);
    if (found == users_.end()) return false;
    GpuUser& user = found->second;
    const bool has_core = cores_ && cores_->size_of(report.pid);
    if (!user.is_explained && user.fault_result == 0 && !has_core) return false;
    if (cores_) explain_gpu_fault(user, true);
    const auto* crashed = report.as<protocol::Crashed>();
    return crashed != nullptr && crashed->signal == SIGABRT;
}

bool GpuFaultWatch::has_faulted(ProcessId pid) const {
    return users_.contains(pid) && users_.at(pid).fault_result != 0;
}

void GpuFaultWatch::look(bool has_ended) {
    if (cores_) {
        if (has_ended) meet_unknown_writers();
        std::erase_if(users_, [&](const auto& entry) { return is_done_with(users_.at(entry.first), has_ended); });
    } else if (has_ended) {
        explain_sanitizer_log();
    }
}

std::uint64_t GpuFaultWatch::progress() const {
    std::uint64_t calls = 0;
    for (const auto& user : users_) calls += user.second.shared ? user.second.shared->raw().progress.load() : 0;
    return calls;
}

Attribution GpuFaultWatch::unfinished_launches(ProcessId pid) const {
    const auto user = users_.find(pid);
    if (user == users_.end() || !user->second.shared) return {};
    const Attribution launches = attribute(*user->second.shared, user_code_, {});
    return launches.candidates.empty() ? Attribution{} : launches;
}

std::string GpuFaultWatch::capture_command(ProcessId pid, const std::string& kernel, const Candidate& launch) const {
    const auto user = users_.find(pid);
    if (user == users_.end() || !user->second.shared) return {};
    return capture_command_for(kernel, launch,
                               {*user->second.shared, user_code_, publisher_.jit_notes(), options_.invocation,
                                user->second.blank.process.rank});
}

void GpuFaultWatch::meet_unknown_writers() {
    for (const ProcessId pid : cores_ ? cores_->writers() : std::vector<ProcessId>{}) {
        if (!users_.contains(pid) && !publisher_.has_published_end_of(pid))
            users_.emplace(pid, GpuUser{nullptr, publisher_.incident_in(pid)});
    }
}

void GpuFaultWatch::on_gpu_fault(GpuUser& user, RuntimeReport report) const {
    if (user.fault_result == 0) {
        user.fault_result = result_in(report);
        user.last_news = Clock::now();
        user.blank.thread = report.thread;
        user.blank.time_ns = nanoseconds_since_1970();
    }
    if (!user.is_explained && cores_) user.held_threads.push_back(std::move(report));
}

bool GpuFaultWatch::is_done_with(GpuUser& user, bool has_ended) {
    const ProcessId pid = user.blank.process.pid;
    const bool is_gone = has_ended || !user.shared || !user.shared->is_in_use();
    const auto size = cores_->size_of(pid);
    if (user.is_explained || (!size && user.fault_result == 0)) return is_gone;

    if (size && user.shared && user.marks.empty()) {
        user.marks = read_marks(user.shared->raw());
        user.core_size_after_marks = cores_->size_of(pid).value_or(UINTMAX_MAX);
    }
    if (std::exchange(user.core_size, size) != size) user.last_news = Clock::now();
    const bool is_overdue = Clock::now() > user.last_news + (size ? wait_for_more_of_it : wait_for_gpu_core);
    // The report waits for the program to hear of the fault, so that it can say where that was.
    const bool is_ready = user.fault_result != 0 && (!user.writes_core || is_whole_gpu_core(cores_->unpacked(pid)));
    if (is_gone || is_overdue || is_ready) explain_gpu_fault(user, !is_gone);
    return is_gone;
}

void GpuFaultWatch::publish_fault(const GpuUser& user, KernelFault fault, bool is_alive,
                                  const std::map<std::string, Path>& files) {
    Capture captured = is_alive ? publisher_.capture_process(user.blank.process.pid, std::nullopt) : Capture{};
    if (!user.shared) return publisher_.publish(with_fault(user.blank, std::move(fault)), std::move(captured), files);

    const bool has_marks_of_stop =
        !user.marks.empty() && cores_->size_of(user.blank.process.pid) > user.core_size_after_marks;
    fault.stop.marks = user.marks;
    fault.stop.may_have_gone_on = !has_marks_of_stop;
    const AllocationMap allocations(*user.shared, user_code_);
    Blame blame = find_blame(fault, *user.shared, allocations, user_code_);
    if (!fault.stack.frames.empty()) append_launcher(fault.stack, blame.launch);
    Incident incident = with_fault(user.blank, std::move(fault), std::move(blame));
    if (user.fault_result == 0) incident.time_ns = nanoseconds_since_1970();
    incident.noticed_at = user.shared->python_stack(user.shared->raw().stack_that_met_fault);
    if (const Candidate* launch = incident.blame.launch.proved())
        incident.capture_command = capture_command(incident.process.pid, launch->symbol, *launch);
    captured.allocations = allocations.to_json();
    publisher_.publish(std::move(incident), std::move(captured), files);
}

KernelFault GpuFaultWatch::read_fault(const GpuUser& user, const Path& core) {
    if (!user.writes_core) {
        const int version = user.shared->raw().cuda_version;
        listener_(warning("catch.no-gpu-core",
                          fmt::format("the kernel that faulted is not known, as a driver for CUDA {}.{} is asked for "
                                      "no GPU core file",
                                      version / 1000, version % 1000 / 10),
                          fmt::format("use driver {} or later, or --sanitize", GpuCoreFiles::least_driver)));
    } else if (!is_file(core)) {
        listener_(warning("catch.no-gpu-core",
                          "the driver wrote no GPU core file, so the kernel that faulted is not known",
                          "check that TMPDIR has room, and that MPS and other CUDA tools are off; or use --sanitize"));
    } else {
        try {
            return read_gpu_core(core);
        } catch (const Error& failure) {
            listener_(as_warning(failure.finding()));
        }
    }
    return {"", user.fault_result == 0 ? "" : cuda_result_name(user.fault_result)};
}

void GpuFaultWatch::explain_gpu_fault(GpuUser& user, bool is_alive) {
    if (std::exchange(user.is_explained, true)) return;
    // They go on when the report is out, or has failed. Its text would mix with the program's own.
    const auto held_threads = std::exchange(user.held_threads, {});
    const ProcessId pid = user.blank.process.pid;
    const Path core = cores_->unpacked(pid);
    KernelFault fault = read_fault(user, core);
    // After it has written a core, the driver calls a failed assert a failed launch.
    if (user.shared && fault.signal == assert_signal) user.shared->raw().true_fault_result = call_log::cuda_assert;

    std::map<std::string, Path> files;
    if (is_file(core)) files[gpu_core_name] = core;
    publish_fault(user, std::move(fault), is_alive, files);
}

void GpuFaultWatch::explain_sanitizer_log() {
    const SanitizerLog log = parse_sanitizer_log(read_file(sanitizer_log()).value_or(""));
    for (const std::string& complaint : log.complaints)
        listener_(warning("sanitizer.failed", "compute-sanitizer says: " + complaint,
                          "check that it works on this program by itself"));
    // Its log names no process, but the one that it stopped has heard of a fault.
    std::vector<GpuUser*> suspects;
    for (auto& user : users_) {
        if (user.second.fault_result != 0 || (log.first_fault && users_.size() == 1)) suspects.push_back(&user.second);
    }
    if (suspects.empty() && !log.first_fault) return;
    const std::map<std::string, Path> files{{"sanitizer.log", sanitizer_log()}};
    if (suspects.empty())
        return publisher_.publish(with_fault(publisher_.incident_in(ProcessId{}), *log.first_fault), {}, files);
    const GpuUser& first = **std::ranges::min_element(suspects, {}, &GpuUser::last_news);
    publish_fault(first, log.first_fault.value_or(KernelFault{"", cuda_result_name(first.fault_result)}), false, files);
}

}  // namespace pycudadbg::core
