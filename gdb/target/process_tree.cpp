#include "gdb/target/process_tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/process/proc.hpp"
#include "core/ptrace/diagnosis.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr const char* timeouts_advice =
    "While a rank is stopped the others run on, and their collectives time out: after 10 minutes with NCCL, 30 with "
    "gloo.\n"
    "Raise that with init_process_group(timeout=timedelta(days=1)), and set TORCH_NCCL_ENABLE_MONITORING=0 for the\n"
    "watchdog's heartbeat. A DataLoader's `timeout` and a scheduler's time limit run on too.\n";

void add_to(RunHistory& history, const Process& process) {
    std::set<core::Path> known;
    for (const auto& library : history.libraries) known.insert(library->path());
    for (const auto& library : process.libraries().ever_loaded()) {
        if (known.insert(library->path()).second) history.libraries.push_back(library);
    }
    history.controlled_python = history.controlled_python || process.controls_python();
    history.followed_systems.merge(process.followed_systems());
    history.awaited_agent = process.awaits_agent();
}

// Now, and not at a crash an hour from now.
void require_attachable_or_end(core::ProcessId pid) {
    try {
        if (!core::has_died(pid)) core::require_attachable(pid);
    } catch (const core::Error&) {
        kill(core::number(pid), SIGKILL);  // Or it would run on when its report is dropped.
        throw;
    }
}

}  // namespace

Process& ProcessTree::add(core::DebugTarget target, std::optional<int> rank) {
    const ProcessLabel label{ProcessNumber{++last_number_}, rank, processes_.empty()};
    if (label.is_first) in_view_ = label.number;
    const auto listener = [this, label](const Event& event) { on_event(*processes_.at(label.number), event); };
    if (is_launched_) start_sweeping();
    return *(processes_[label.number] =
                 std::make_unique<Process>(context_, debuggers_, std::move(target), label, listener));
}

void ProcessTree::join(core::ProcessId pid, bool stays_stopped) {
    is_launched_ = false;
    Process& process = add(core::DebugTarget(pid), core::rank_of_running(pid));
    process.join(stays_stopped);
    while (process.attachment() == nullptr) process.advance();
}

void ProcessTree::open_core(core::DebugTarget target, EvidencePointer evidence) {
    is_launched_ = false;
    add(std::move(target), std::nullopt).open_core(std::move(evidence));
}

Process* ProcessTree::find(core::ProcessId pid) const {
    const auto found = std::ranges::find_if(processes_, [&](const auto& entry) { return entry.second->pid() == pid; });
    return found == processes_.end() ? nullptr : found->second.get();
}

Process* ProcessTree::find(ProcessNumber number) const {
    const auto found = processes_.find(number);
    return found == processes_.end() ? nullptr : found->second.get();
}

std::vector<Attachment*> ProcessTree::attachments() const {
    std::vector<Attachment*> all;
    for (const auto& entry : processes_) {
        if (Attachment* attachment = entry.second->attachment()) all.push_back(attachment);
    }
    return all;
}

bool ProcessTree::is_serving_user() const { return std::ranges::any_of(attachments(), &Attachment::is_serving_user); }
bool ProcessTree::has_unfinished_business() const {
    return has_news() || std::ranges::any_of(attachments(), [](const Attachment* attachment) {
               return attachment->state() == Attachment::State::stopped || core::has_died(attachment->pid());
           });
}

// At a prompt, the rest must not cut into the line that is being typed.
bool ProcessTree::has_news() const {
    if (options_.shows_one_stop && is_stopped()) return in_view()->has_news();
    return !starting_.empty() || !leaving_.empty() ||
           std::ranges::any_of(processes_, [](const auto& entry) { return entry.second->has_news(); });
}

// A report that is dropped reads as "ignored". The user's expression may be waiting for its process, so then none
// waits.
void ProcessTree::on_report(core::RuntimeReport report) {
    if (report.is<protocol::CrashHandlerOffered>()) return report.answer(protocol::Answer::come_first);
    if (report.is<protocol::PythonStarted>()) {
        if (!is_serving_user()) return starting_.push_back(std::move(report));
        ++history_.other_pythons;
    } else if (const auto* fork = report.as<protocol::Forked>()) {
        const Process* parent = find(core::ProcessId{static_cast<int>(fork->parent)});
        if (parent == nullptr || find(report.pid) != nullptr) return;
        cleanup_.adopt(report.pid);
        Process& child = add(core::DebugTarget(report.pid), parent->label().rank);
        child.follow_fork_of(*parent, std::move(report), !is_serving_user());
    } else if (Process* process = find(report.pid)) {
        process->on_report(std::move(report), !is_serving_user());
    }
}

void ProcessTree::on_start(core::RuntimeReport start) {
    if (Process* before_exec = find(start.pid)) forget(*before_exec);
    ranks_.meet(start.pid);
    const auto found = ranks_.awaits_rank(start.pid) ? std::nullopt : ranks_.rank_of(start.pid);
    const auto rank = found ? std::optional(found->number) : std::nullopt;
    // What it was given tells what its parent is.
    if (Process* parent = find(core::parent_of(start.pid)); parent != nullptr && found) update_rank(*parent);
    cleanup_.adopt(start.pid);
    if (is_left_alone(rank)) return leave_alone(start.pid);
    if (rank) history_.ranks.insert(*rank);
    Process& process = add(core::DebugTarget(start.pid), rank);
    if (process.label().is_first) require_attachable_or_end(process.pid());
    process.follow(std::move(start), process.label().is_first && std::exchange(stops_at_start_, false));
    attend_to(process);
}

bool ProcessTree::is_left_alone(std::optional<int> rank) const {
    return rank && !options_.ranks.empty() && !options_.ranks.contains(*rank);
}

void ProcessTree::update_rank(Process& process) {
    if (!is_launched_) return;
    const auto found = ranks_.rank_of(process.pid());
    const auto rank = found ? std::optional(found->number) : std::nullopt;
    process.set_rank(rank);
    if (process.attachment() != nullptr) process.attachment()->selection().set_rank(rank);
    if (rank && !is_left_alone(rank)) history_.ranks.insert(*rank);
}

void ProcessTree::leave_alone(core::ProcessId pid) {
    unfollowed_.insert(pid);
    start_sweeping();
    ++history_.other_pythons;
}

void ProcessTree::leave_other_ranks() {
    for (const ProcessNumber number : std::exchange(leaving_, {})) {
        if (!processes_.contains(number)) continue;
        Process& process = *processes_.at(number);
        const core::ProcessId pid = process.pid();
        process.attachment()->detach();
        forget(process);
        cleanup_.adopt(pid);
        leave_alone(pid);
    }
}

void ProcessTree::advance() {
    for (ProcessNumber number{}; processes_.upper_bound(number) != processes_.end();) {
        Process& process = *processes_.upper_bound(number)->second;
        number = process.label().number;
        attend_to(process);
    }
    leave_other_ranks();
    if (is_sweep_due_) notice_own_stop();
    if (std::exchange(is_sweep_due_, false) || !starting_.empty()) forget_ended();
    while (!starting_.empty()) {
        core::RuntimeReport start = std::move(starting_.front());
        starting_.pop_front();
        on_start(std::move(start));
    }
    show_next_stop();
}

void ProcessTree::attend_to(Process& process) {
    const bool had_debugger = process.attachment() != nullptr;
    try {
        process.advance();
        if (process.attachment() == nullptr || process.attachment()->state() != Attachment::State::ended) return;
    } catch (const core::Error&) {
        // One that is killed as we attach is no failure of ours.
        if (had_debugger || !core::has_died(process.pid())) {
            if (!had_debugger && is_launched_)
                kill(core::number(process.pid()), SIGKILL);  // Or it would run on when its report is dropped.
            throw;
        }
    }
    forget(process);
}

// Nothing tells us when a process that is not our child has ended.
void ProcessTree::start_sweeping() {
    if (!sweeping_) sweeping_ = context_.loop.every(std::chrono::milliseconds(200), [this] { is_sweep_due_ = true; });
}

// People have a program send itself SIGSTOP to wait for a debugger.
void ProcessTree::notice_own_stop() {
    const Process* process = in_view();
    if (process != nullptr && process->label().is_first && is_view_free_ &&
        core::status_field(process->pid(), "State").starts_with('T'))
        interrupt(in_view_);
}

void ProcessTree::forget_ended() {
    std::erase_if(unfollowed_, [&](core::ProcessId pid) {
        if (!core::has_died(pid)) return false;
        cleanup_.release(pid);
        return true;
    });
    std::vector<Process*> ended;
    for (const auto& [number, process] : processes_) {
        if (process->attachment() != nullptr || process->has_news()) continue;
        if (core::has_died(process->pid()) || (process->label().is_first && process->has_become_another_program()))
            ended.push_back(process.get());
    }
    for (Process* process : ended) forget(*process);
}

void ProcessTree::forget(Process& process) {
    const ProcessLabel label = process.label();
    const core::ProcessId pid = process.pid();
    add_to(history_, process);
    process.conclude_checks();
    process.drop_attachment();
    processes_.erase(label.number);
    cleanup_.release(pid);
    if (!label.is_first) context_.listener(ProcessEnded{label, pid, label.number == in_view_ && !is_view_free_});
    if (label.number != in_view_) return;

    // The user's attention goes to another stop if there is one. Otherwise whatever started that Python goes on.
    is_view_free_ = true;
    in_view_ = processes_.empty() || !options_.shows_one_stop ? ProcessNumber{} : processes_.begin()->first;
    for (const auto& entry : processes_) {
        if (options_.shows_one_stop && entry.second->is_stopped() && !entry.second->unseen_stop)
            entry.second->unseen_stop = {{StopReason::interrupt, {}, {}, "it is still stopped"}, false};
    }
    context_.listener(Resuming{label});
}

void ProcessTree::on_event(Process& process, const Event& event) {
    const bool is_in_view = &process == in_view() || !options_.shows_one_stop;
    if (const auto* stopped = std::get_if<Stopped>(&event)) {
        const StopCause& cause = stopped->cause;
        update_rank(process);
        if (is_left_alone(process.label().rank) && cause.reason == StopReason::breakpoint)
            return static_cast<void>(leaving_.insert(process.label().number));
        if (is_in_view || is_view_free_) return show_stop(process, cause);
        process.unseen_stop = {cause, cause.breakpoint && context_.breakpoints.all().contains(*cause.breakpoint)};
    } else if (!std::holds_alternative<Resuming>(event)) {
        context_.listener(event);
    } else if (is_in_view) {
        is_view_free_ = is_view_free_ || (std::get<Resuming>(event).has_lost_debugger && &process == in_view());
        context_.listener(Resuming{process.label()});
        if (!is_view_free_ && options_.shows_one_stop && processes_.size() > 1)
            reminding_ = context_.loop.every(std::chrono::seconds(2), [this] { remind_of_other_stops(); });
    }
}

void ProcessTree::show_stop(Process& process, const StopCause& cause) {
    reminding_.reset();
    if (options_.shows_one_stop) in_view_ = process.label().number;
    is_view_free_ = false;
    const View& view = process.attachment()->selection().view();
    process.shown_stop = {++stops_shown_, view.frame_id(), cause.breakpoint};
    context_.listener(Stopped{view, cause});
    if (process.label().rank && cause.reason != StopReason::entry && !std::exchange(has_told_of_timeouts_, true))
        context_.listener(Message{timeouts_advice});
}

void ProcessTree::show_next_stop() {
    for (const auto& [number, process] : processes_) {
        if (!is_view_free_) return;
        const auto stop = std::exchange(process->unseen_stop, std::nullopt);
        if (!stop || !process->is_stopped()) continue;
        const StopCause& cause = stop->cause;
        const auto& all = context_.breakpoints.all();
        const bool is_withdrawn = stop->is_from_lasting_breakpoint
                                      ? !all.contains(*cause.breakpoint) || !all.at(*cause.breakpoint).enabled
                                      : cause.reason == StopReason::breakpoint && context_.breakpoints.were_dropped();
        if (is_withdrawn) {
            process->resume();
        } else {
            show_stop(*process, cause);
        }
    }
}

void ProcessTree::remind_of_other_stops() {
    std::vector<ProcessNumber> stopped;
    for (const auto& [number, process] : processes_) {
        if (number != in_view_ && process->is_stopped()) stopped.push_back(number);
    }
    if (stopped.empty() || is_view_free_ || is_stopped()) return;
    context_.listener(Message{
        fmt::format("This step may be waiting for a process that is stopped: {}. Ctrl-C and `continue` go on to it.\n",
                    core::join(stopped, ", "))});
    reminding_.reset();
}

void ProcessTree::apply_breakpoints() {
    // The one in view first, as it may refuse.
    if (in_view() != nullptr) in_view()->apply_breakpoints();
    for (const auto& entry : processes_) {
        if (entry.first == in_view_) continue;
        try {
            entry.second->apply_breakpoints();
        } catch (const core::RequestError&) {
            if (!entry.second->has_news()) throw;  // Otherwise it has been killed.
        }
    }
}

void ProcessTree::resume(ProcessNumber number) {
    processes_.at(number)->resume();
    if (!options_.shows_one_stop) return;
    is_view_free_ = true;
    for (const auto& [other, process] : processes_) {
        if (other != number && process->is_at_shown_stop()) process->resume();
    }
}

void ProcessTree::interrupt(ProcessNumber number) {
    Process* process = find(number);
    if (process == nullptr) return;
    if (!process->is_at_shown_stop()) is_view_free_ = false;
    process->interrupt();
}

void ProcessTree::freeze() {
    for (const auto& entry : processes_) entry.second->freeze();
}

void ProcessTree::cancel_compilers() {
    for (const auto& entry : processes_) entry.second->cancel_compiler();
}

bool ProcessTree::bring_into_view(ProcessNumber number) {
    forget_ended();
    Process* process = find(number);
    if (process == nullptr)
        throw not_found(fmt::format("there is no process {}", core::number(number)), "`info processes` lists them");
    if (options_.shows_one_stop) in_view_ = number;
    if (process->is_at_shown_stop()) return true;
    if (!process->is_stopped()) {
        interrupt(number);
    } else if (const auto stop = std::exchange(process->unseen_stop, std::nullopt)) {
        show_stop(*process, stop->cause);
    }
    return false;
}

std::size_t ProcessTree::most_libraries_at_a_stop() const {
    std::size_t most = 0;
    for (const auto& [number, process] : processes_) {
        if (process->is_at_shown_stop()) most = std::max(most, process->libraries().count_ever_loaded());
    }
    return most;
}

std::vector<ProcessSummary> ProcessTree::list() {
    forget_ended();
    std::vector<ProcessSummary> summaries;
    for (const auto& [number, process] : processes_) {
        update_rank(*process);
        Attachment* attachment = process->attachment();
        const core::ProcessId pid = attachment != nullptr ? attachment->selection().view().pid : process->pid();
        ProcessSummary& summary = summaries.emplace_back();
        summary.label = process->label();
        summary.pid = pid;

        summary.has_debugger = attachment != nullptr;
        if (!process->is_stopped()) continue;
        const core::Stack& stack = attachment->selection().view().stack;
        summary.stopped_at = stack.frames.empty() ? core::Frame{.function = "its start"} : core::users_frame(stack);
    }
    return summaries;
}

RunHistory ProcessTree::history() const {
    RunHistory history = history_;
    for (const auto& entry : processes_) add_to(history, *entry.second);
    return history;
}

void ProcessTree::let_go() {
    starting_.clear();
    while (!processes_.empty()) {
        Process& process = *processes_.begin()->second;
        const core::ProcessId pid = process.pid();
        if (process.attachment() != nullptr && pid != core::no_process && !core::has_died(pid))
            process.attachment()->detach();
        add_to(history_, process);
        process.conclude_checks();
        process.drop_attachment();
        processes_.erase(processes_.begin());
        cleanup_.release(pid);
    }
}

void ProcessTree::kill_all() {
    for (const core::RuntimeReport& start : starting_) kill(core::number(start.pid), SIGKILL);
    for (const auto& entry : processes_) kill(core::number(entry.second->pid()), SIGKILL);
    // A traced process cannot be reaped until its debugger lets go.
    for (const auto& entry : processes_) entry.second->drop_attachment();
    let_go();
}

}  // namespace pycudadbg::gdb
