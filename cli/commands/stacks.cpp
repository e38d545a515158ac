#include <fmt/core.h>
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
        for (const auto& group : core::group_processes(snapshots)) {
            show_result(gdb::SnapshotShown{*group.front(), options_.all, {group.begin() + 1, group.end()}});
            for (const core::ProcessSnapshot* process : group) {
                if (options_.gpu) attempt(process->pid, head, [&] { show_kernels(process->pid); });
            }
        }
    }

    void attempt(core::ProcessId pid, core::ProcessId head, const std::function<void()>& look) {
        try {
            look();
        } catch (const core::Error& failure) {
            if (pid == head || core::is_python(pid)) output_.show(failure);  // Workers come and go.
        }
    }

    void show_kernels(core::ProcessId pid) {
        std::vector<gdb::View> kernels;
        if (core::uses_gpu(pid)) {
            core::EventLoop loop;
            const auto show_findings = [this](const gdb::Event& event) {
                if (std::holds_alternative<core::Finding>(event)) output_.show(event);
            };
            gdb::Job job(loop,
                         {.program = pid,
                          .debugger = options_.debugger,
                          .user_code = options_.user_code,
                          .log = options_.log,
                          .stop_at_start = true},
                         show_findings);
            job.start();
            kernels = job.ask(gdb::request::ListKernels{job.process_in_view()});
        }
        for (const gdb::View& kernel : kernels) show_result(gdb::StackShown{kernel, options_.all, true});
        if (kernels.empty())
            show_result(core::Message{fmt::format("Process {} has no kernel running.\n", core::number(pid))});
    }

    void show_result(const gdb::Event& event) { output_.show_result(event, options_.json != "-"); }

    const StacksOptions& options_;
    Output output_;
    std::set<core::ProcessId> shown_;
};

}  // namespace

int execute(const StacksOptions& options) { return StacksCommand(options).to_end(); }

}  // namespace pycudadbg::cli
