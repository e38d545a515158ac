#include "core/stack/snapshot.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/binary/generated_code.hpp"
#include "core/process/proc.hpp"
#include "core/ptrace/diagnosis.hpp"
#include "core/python/rank_watch.hpp"
#include "core/stack/frame_namer.hpp"

namespace pycudadbg::core {
namespace {

bool is_at_same_place(const ThreadSnapshot& one, const ThreadSnapshot& other) {
    return !one.holds_gil && !other.holds_gil && is_same_path(one.stack, other.stack);
}

}  // namespace

StackSurvey::StackSurvey(ProcessId pid, const UserCode& user_code, const std::vector<Path>& symbol_files,
                         const FindingSink& report)
    : pid_(pid),
      user_code_(user_code),
      debug_files_(symbol_files, user_code.project(), report, root_of(pid)),
      libraries_(pid, debug_files_) {
    libraries_.discover();
    const auto outcome = find_python_runtime(libraries_, ProcessMemory(pid));
    if (const auto* finding = std::get_if<Finding>(&outcome)) {
        report(*finding);
    } else {
        python_ = std::get<PythonRuntime>(outcome);
    }
}

std::vector<WalkedThread> StackSurvey::walk(const std::vector<FrozenThread>& threads, const Memory& memory) {
    libraries_.discover();
    const auto states = python_ ? read_thread_states(*python_, memory) : ThreadStates{};
    const auto holders = python_ ? read_gil_holders(*python_, memory) : std::vector<Address>{};
    std::vector<WalkedThread> walked;
    for (const FrozenThread& thread : threads) {
        WalkedThread& result = walked.emplace_back(WalkedThread{thread.id});
        if (!thread.registers) continue;
        result.machine =
            unwind_through_generated_code(processor::registers_in(*thread.registers), memory, libraries_, pid_);
        if (python_) result.python = read_python_stack(python_->layout, memory, states, thread.pthread());
        result.holds_gil = std::ranges::count(holders, thread.pthread()) > 0;
    }
    return walked;
}

ProcessSnapshot StackSurvey::describe(std::vector<WalkedThread> threads) const {
    ProcessSnapshot snapshot{pid_, command_line_of(pid_), {}};
    FrameNamer namer(user_code_);
    for (WalkedThread& thread : threads) {
        Stack stack;
        if (thread.machine) {
            stack = merge({namer.frames_for(*thread.machine), thread.machine->complete, std::move(thread.python),
                           thread.machine->omission});
        } else {
            add_gap(stack, "it is in an uninterruptible system call, and did not stop");
        }
        user_code_.mark(stack, libraries_);
        snapshot.threads.push_back(
            {thread.id, status_field(ProcessId{number(thread.id)}, "Name"), thread.holds_gil, std::move(stack)});
    }
    return snapshot;
}

ProcessSnapshot take_snapshot(ProcessId pid, const std::vector<std::string>& user_code_globs,
                              const FindingSink& report) {
    require_attachable(pid);
    const UserCode user_code = user_code_of(pid, user_code_globs);
    StackSurvey survey(pid, user_code, {}, report);
    std::vector<WalkedThread> walked;
    while_frozen(pid, [&](const auto& threads) { walked = survey.walk(threads, ProcessMemory(pid)); });
    ProcessSnapshot snapshot = survey.describe(std::move(walked));
    snapshot.rank = rank_of_running(pid);
    return snapshot;
}

std::vector<std::vector<const ThreadSnapshot*>> group_threads(const std::vector<ThreadSnapshot>& threads) {
    std::vector<std::vector<const ThreadSnapshot*>> groups;
    for (const ThreadSnapshot& thread : threads) {
        const auto same =
            std::ranges::find_if(groups, [&](const auto& group) { return is_at_same_place(*group.front(), thread); });
        (same == groups.end() ? groups.emplace_back() : *same).push_back(&thread);
    }
    return groups;
}

std::vector<std::vector<const ProcessSnapshot*>> group_processes(const std::vector<ProcessSnapshot>& processes) {
    std::vector<std::vector<const ProcessSnapshot*>> groups;
    std::map<std::set<std::string>, std::size_t> positions;
    for (const ProcessSnapshot& process : processes) {
        std::set<std::string> paths;
        for (const ThreadSnapshot& thread : process.threads) paths.insert(path_in_users_terms(thread.stack));
        paths.erase("");
        if (paths.empty()) paths.insert(std::to_string(number(process.pid)));  // Nothing shows that it is like another.
        const auto [position, is_new] = positions.try_emplace(std::move(paths), groups.size());
        (is_new ? groups.emplace_back() : groups[position->second]).push_back(&process);
    }
    // What has no rank, as torchrun itself, says least about a job.
    std::ranges::stable_sort(groups, {},
                             [](const auto& group) { return std::pair(!group.front()->rank, group.size()); });
    return groups;
}

}  // namespace pycudadbg::core
