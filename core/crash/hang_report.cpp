#include "core/crash/hang_report.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "core/doctor/gpu.hpp"
#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

HangReport::HangReport(const Parts& parts, const std::vector<ProcessId>& stuck, std::chrono::milliseconds limit)
    : parts_(parts) {
    for (const ProcessId pid : stuck) {
        Stuck& one =
            stuck_.emplace_back(parts.publisher.incident_in(pid), parts.publisher.capture_process(pid, std::nullopt));
        one.incident.kind = Incident::Kind::hang;
        one.incident.detail = fmt::format("no progress for {:g} s", std::chrono::duration<double>(limit).count());
        one.incident.blame.launch = parts.gpu.unfinished_launches(pid);
        if (!one.captured.process.threads.empty()) one.incident.stack = one.captured.process.threads.front().stack;
    }
    const auto may_have_kernel = [](const Stuck& one) {
        return !one.incident.blame.launch.candidates.empty() && uses_gpu(one.incident.process.pid);
    };
    // Once cuda-gdb has attached, the driver writes no core for a fault.
    constexpr std::chrono::seconds time_to_look_idle{2};
    if (std::ranges::none_of(stuck_, may_have_kernel) ||
        (limit >= time_to_look_idle && are_all_gpus_idle(Environment::current())))
        return;
    for (Stuck& one : stuck_) {
        if (may_have_kernel(one)) start_survey(one);
    }
}

// By `stacks --gpu`, in a process of its own: we must go on answering the program, whose driver starts a helper as
// cuda-gdb attaches.
void HangReport::start_survey(Stuck& stuck) const {
    stuck.survey_file = parts_.folder.reserve("kernels.jsonl");
    Command command{
        resolved("/proc/self/exe"), {"stacks", "--gpu", "--json", stuck.survey_file}, Environment::current(), "."};
    for (const std::string& glob : parts_.user_code) command.arguments.push_back("--user-code=" + glob);
    command.arguments.push_back(std::to_string(number(stuck.incident.process.pid)));
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    stuck.survey.emplace(command, Child::Setup{.streams = {{0, nothing.get()}, {1, nothing.get()}, {2, nothing.get()}},
                                               .own_session = true});
}

void HangReport::read_survey(Stuck& stuck) const {
    Finding problem = error("", "cuda-gdb gave no answer", "run `pycudadbg stacks --gpu` on the process");
    const std::string text = read_file(stuck.survey_file).value_or("");
    for (const std::string_view line : split(text, '\n')) {
        const Json record = Json::parse(line, nullptr, false);
        const std::string type = record.is_object() ? record.value("type", "") : "";
        if (type == "finding") problem = error("", record.at("cause"), record.at("remedy"));
        if (type == "kernels") stuck.incident.running_kernels = running_kernels_from(record.at("kernels"));
    }
    const auto& kernels = stuck.incident.running_kernels;
    if (!kernels)
        return parts_.listener(
            warning("catch.kernels-unseen", "which kernel is running is not known: " + problem.cause, problem.remedy));
    if (const Candidate* launch = kernels->size() == 1 ? kernels->front().launch.proved() : nullptr)
        stuck.incident.capture_command =
            parts_.gpu.capture_command(stuck.incident.process.pid, kernels->front().identity.name, *launch);
}

bool HangReport::try_to_publish(bool has_ended) {
    const auto is_surveying = [](Stuck& stuck) { return stuck.survey && !stuck.survey->try_wait(); };
    if (!has_ended && std::ranges::any_of(stuck_, is_surveying)) return false;
    std::vector<Incident> incidents;
    for (Stuck& stuck : stuck_) {
        if (stuck.survey && !is_surveying(stuck)) read_survey(stuck);
        incidents.push_back(stuck.incident);
    }
    const JobReport job = fold_ranks(incidents);
    if (job.groups.size() > 1) parts_.listener(RanksCompared{job});
    for (Stuck& stuck : std::exchange(stuck_, {}))
        parts_.publisher.publish(std::move(stuck.incident), std::move(stuck.captured));
    return true;
}

}  // namespace pycudadbg::core
