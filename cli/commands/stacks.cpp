#include <unistd.h>

#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/render/output.hpp"
#include "core/process/proc.hpp"
#include "gdb/api/job.hpp"

namespace pycudadbg::cli {
namespace {

class StacksCommand {
public:
    explicit StacksCommand(const StacksOptions& options) : options_(options) {}

    int to_end() {
        const auto failure = output_.attempt(options_.json, [this] {
            for (const int id : options_.pids) show_family(core::process_of(core::ProcessId{id}));
        });
        if (failure) output_.show(*failure);
        return output_.finish({{output_.has_shown_error() ? failure_status : 0}});
    }

private:
    void show_family(core::ProcessId head) {
        auto pids = options_.tree ? core::descendants_of(head) : std::vector<core::ProcessId>{};
        std::erase_if(pids, std::not_fn(core::is_python));
        // A shell or a launcher is named only for the sake of its children.
        if (pids.empty() || core::is_python(head)) pids.insert(pids.begin(), head);
        std::vector<core::ProcessSnapshot> snapshots;
        for (const core::ProcessId pid : pids) {
            if (!shown_.insert(pid).second) continue;
            attempt(pid, head, [&] {
                snapshots.push_back(core::take_snapshot(
                    pid, options_.user_code, [this](const core::Finding& finding) { output_.show(finding); }));
            });
        }
        if (options_.gpu) show_gpus(snapshots, head);
        for (const auto& group : core::group_processes(snapshots))
            show_result(gdb::SnapshotShown{
                *group.front(), options_.all, {group.begin() + 1, group.end()}, options_.gpu && !options_.all});
    }

    void attempt(core::ProcessId pid, core::ProcessId head, const std::function<void()>& look) {
        try {
            look();
        } catch (const core::Error& failure) {
            if (pid == head || core::is_python(pid)) output_.show(failure);  // Workers come and go.
        }
    }

    void show_gpus(const std::vector<core::ProcessSnapshot>& processes, core::ProcessId head) {
        std::vector<std::optional<gdb::KernelSurvey>> surveys;
        std::vector<core::Incident> states;
        for (const core::ProcessSnapshot& process : processes) {
            auto& survey = surveys.emplace_back();
            attempt(process.pid, head, [&] { survey = look_at_gpu(process.pid); });
            states.push_back({.kind = core::Incident::Kind::hang,
                              .stack = process.threads.empty() ? core::Stack{} : process.threads.front().stack,
                              .running_kernels = survey ? std::optional(survey->kernels) : std::nullopt,
                              .process = {process.pid, {}, {}, process.rank}});
        }
        if (const core::JobReport job = core::fold_ranks(states); job.groups.size() > 1)
            show_result(core::RanksCompared{job});
        for (std::size_t i = 0; i < processes.size(); ++i) {
            const auto& survey = surveys[i];
            if (!survey) continue;
            show_result(gdb::KernelsShown{processes[i].pid, processes[i].rank, survey->kernels});
            for (const gdb::View& thread : survey->threads) show_result(gdb::StackShown{thread, options_.all, true});
        }
    }

    // Nothing if it cannot be seen.
    std::optional<gdb::KernelSurvey> look_at_gpu(core::ProcessId pid) {
        if (!core::uses_gpu(pid)) return gdb::KernelSurvey{};
        bool is_refused = false;
        core::EventLoop loop;
        const auto show_findings = [&](const gdb::Event& event) {
            const auto* finding = std::get_if<core::Finding>(&event);
            if (finding != nullptr) output_.show(event);
            is_refused = is_refused || (finding != nullptr && finding->code == "cuda.attach-refused");
        };
        gdb::Job job(loop,
                     {.program = pid,
                      .debugger = options_.debugger,
                      .user_code = options_.user_code,
                      .log = options_.log,
                      .stop_at_start = true,
                      .loads_agent = false},
                     show_findings);
        job.start();
        if (is_refused) return std::nullopt;
        return job.ask(gdb::request::SurveyKernels{job.process_in_view()});
    }

    void show_result(const gdb::Event& event) { output_.show_result(event, options_.json != "-"); }

    const StacksOptions& options_;
    Output output_;
    std::set<core::ProcessId> shown_;
};

}  // namespace

int execute(const StacksOptions& options) { return StacksCommand(options).to_end(); }

}  // namespace pycudadbg::cli
