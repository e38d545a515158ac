#include "core/evidence/gpu_fault_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/evidence/cuda_names.hpp"
#include "core/evidence/evidence_folder.hpp"
#include "core/evidence/gpu_core.hpp"
#include "core/evidence/sanitizer.hpp"

namespace pycudadbg::core {
namespace {

// The driver ends a program once it has written a GPU core, but the program can hear of the fault before that begins.
constexpr std::chrono::seconds wait_for_gpu_core{2};
constexpr std::chrono::seconds wait_for_more_of_it{10};

}  // namespace

void GpuFaultWatch::prepare(Launch& launch) const {
    launch.inject(RuntimePart::cuda_interposer);
    if (sanitizes_) {
        run_under_sanitizer(launch, sanitizer_log());
    } else {
        ask_for_gpu_cores(launch.environment());
    }
}

void GpuFaultWatch::on_record_offered(RuntimeReport& report) {
    const record::Settings settings{.records_launches = true, .reported_errors = record::Settings::Errors::faults};
    Incident blank = publisher_.incident_in(report.pid);
    if (auto shared = SharedRecord::accept(report, settings, listener_))
        users_.insert_or_assign(report.pid, GpuUser{std::move(shared), std::move(blank)});
    report.answer(protocol::Answer::proceed);
}

void GpuFaultWatch::on_cuda_error(RuntimeReport report) {
    const auto user = users_.find(report.pid);
    if (user == users_.end()) return report.answer(protocol::Answer::proceed);
    on_gpu_fault(user->second, std::move(report));
}

bool GpuFaultWatch::takes_crash(RuntimeReport& report) {
    const bool has_gpu_core = is_file(gpu_core_of(report.pid));
    if (has_gpu_core) users_.try_emplace(report.pid, GpuUser{nullptr, publisher_.incident_in(report.pid)});
    const auto user = users_.find(report.pid);
    if (user == users_.end()) return false;
    if (user->second.is_explained) return true;
    if (user->second.fault_result == 0 && !has_gpu_core) return false;
    if (sanitizes_) return true;
    Capture captured = publisher_.capture_process(report.pid, std::nullopt);
    report.connection = {};  // It may die now.
    explain_gpu_fault(user->second, std::move(captured));
    return true;
}

void GpuFaultWatch::look(bool has_ended) {
    if (!sanitizes_) {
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
    const Attribution launches = attribute(*user->second.shared, std::nullopt);
    return launches.candidates.empty() ? Attribution{} : launches;
}

Path GpuFaultWatch::gpu_core_of(ProcessId pid) const { return scratch_ / fmt::format("gpu-{}.core", number(pid)); }

void GpuFaultWatch::ask_for_gpu_cores(Environment& environment) const {
    environment.set("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1");
    environment.set("CUDA_COREDUMP_FILE", scratch_ / "gpu-%p.core");
    // With constant banks, driver 580 never finishes the core of a failed assert.
    if (!environment.has("CUDA_COREDUMP_GENERATION_FLAGS"))
        environment.set("CUDA_COREDUMP_GENERATION_FLAGS",
                        "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_constbank_memory");
}

void GpuFaultWatch::on_gpu_fault(GpuUser& user, RuntimeReport report) const {
    if (user.fault_result == 0) {
        user.fault_result = static_cast<int>(report.address);
        user.last_news = Clock::now();
        user.blank.thread = report.thread;
        user.blank.time_ns = nanoseconds_since_1970();
    }
    if (!user.is_explained && !sanitizes_) user.held_threads.push_back(std::move(report));
}

bool GpuFaultWatch::is_done_with(GpuUser& user, bool has_ended) {
    const bool is_gone = has_ended || !user.shared || !user.shared->is_in_use();
    std::error_code no_core;
    const std::uintmax_t size = file_size(gpu_core_of(user.blank.process.pid), no_core);
    if (!no_core && std::exchange(user.core_size, size) != size) user.last_news = Clock::now();
    const bool is_overdue = Clock::now() > user.last_news + (no_core ? wait_for_gpu_core : wait_for_more_of_it);
    if (user.is_explained || (no_core && user.fault_result == 0) || (!is_gone && !is_overdue)) return is_gone;
    Capture captured = is_gone ? Capture{} : publisher_.capture_process(user.blank.process.pid, std::nullopt);
    user.held_threads.clear();
    explain_gpu_fault(user, std::move(captured));
    return is_gone;
}

Incident GpuFaultWatch::gpu_incident(const GpuUser& user, KernelFault fault) {
    if (!user.shared) return with_fault(user.blank, std::move(fault));
    const Attribution attribution = attribute(*user.shared, fault.kernel, fault.waits_prove_until_ns);
    if (!fault.stack.frames.empty()) append_launcher(fault.stack, attribution);
    Incident incident = with_fault(user.blank, std::move(fault));
    if (user.fault_result == 0) incident.time_ns = nanoseconds_since_1970();
    incident.launch = attribution;
    incident.noticed_at = user.shared->python_stack(user.shared->raw().stack_that_met_fault);
    return incident;
}

void GpuFaultWatch::explain_gpu_fault(GpuUser& user, Capture captured) {
    if (std::exchange(user.is_explained, true)) return;
    const Path core = gpu_core_of(user.blank.process.pid);
    KernelFault fault{"", user.fault_result == 0 ? "" : cuda_result_name(user.fault_result)};
    std::map<std::string, Path> files;
    if (is_file(core)) {
        files[gpu_core_name] = core;
        try {
            fault = read_gpu_core(core);
        } catch (const Failure& failure) {
            listener_(as_warning(failure.finding()));
        }
    } else {
        listener_(warning("catch.no-gpu-core",
                          "the driver wrote no GPU core file, so the kernel that faulted is not known",
                          "check that TMPDIR has room, and that MPS and other CUDA tools are off; or use --sanitize"));
    }
    publisher_.publish(gpu_incident(user, std::move(fault)), std::move(captured), files);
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
    publisher_.publish(
        gpu_incident(first, log.first_fault.value_or(KernelFault{"", cuda_result_name(first.fault_result)})), {},
        files);
}

}  // namespace pycudadbg::core
