#include "gdb/control/evaluation_plan.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::chrono::milliseconds time_alone{250};
constexpr std::chrono::milliseconds time_to_cancel{500};
constexpr std::chrono::seconds review_period{1};
constexpr std::chrono::milliseconds lock_check_period{2};
constexpr int most_reviews_of_a_sleep = 5;
constexpr int most_cancellations = 3;

}  // namespace

EvaluationPlan::EvaluationPlan(const PlanParts& parts, ThreadNumber thread, Fields request)
    : parts_(parts), thread_(thread), os_thread_(parts.threads.identity(thread_).id) {
    if (core::join(request, " ").size() > protocol::longest_answer)
        throw bad_expression(fmt::format("an expression may have at most {} bytes", protocol::longest_answer));
    parts_.agent.begin_request(os_thread_, std::move(request));
    if (!run_alone()) {
        let_others_run();
    } else if (!parts_.debugger.has_deferred_stop()) {
        deadline_ = Clock::now() + time_alone;
    }
    reviewing_ = parts_.loop.every(review_period, [this] { is_review_due_ = true; });
}

std::optional<Verdict> EvaluationPlan::explain(const Stop& stop) {
    if (stop.kind == Stop::Kind::parked_trap) return std::nullopt;
    if (is_back(stop)) {
        outcome_ = Outcome::answered;
        return Stay{};
    }
    if (can_pass(stop)) return GoOn{};
    parts_.debugger.put_back(stop);
    outcome_ = Outcome::left;
    return Stay{};
}

bool EvaluationPlan::is_back(const Stop& stop) {
    return stop.thread == thread_ && (stop.signal == "SIGTRAP" || stop.kind == Stop::Kind::runtime_trap) &&
           parts_.agent.result();
}

std::optional<Verdict> EvaluationPlan::carry_on() {
    is_being_held_ = false;
    return Motion{.thread = thread_, .is_aside = true};
}

void EvaluationPlan::wait() {
    parts_.sites.observe_modified();
    if (std::exchange(is_review_due_, false)) return review();
    if (!deadline_ || is_being_held_) return parts_.loop.run_once();
    if (parts_.loop.run_until([this] { return parts_.debugger.has_news(); }, lock_check_period)) return;
    // While the others are held, nothing can free a lock, such as the GIL.
    if (is_alone_ && cancellations_ == 0 && core::waits_for_lock(parts_.pid, os_thread_)) deadline_ = Clock::now();
    is_being_held_ = Clock::now() >= *deadline_;
    if (is_being_held_) parts_.interrupter.freeze();
}

Fields EvaluationPlan::result() {
    passed_.merge(parts_.agent.end_request());
    tell_of_others();
    parts_.safe_points.disarm();
    if (is_alone_) parts_.debugger.try_console("set scheduler-locking off");
    if (outcome_ == Outcome::left) {
        parts_.stacks.release();
        throw core::RequestError(
            core::error("python.expression-unfinished",
                        fmt::format("thread {} is still inside the expression", core::number(thread_)),
                        "after `continue`, the program goes on when the expression ends"));
    }
    parts_.interrupter.settle();
    if (!parts_.agent.result()) {
        throw core::RequestError(
            core::error("python.not-running",
                        "no Python code can run at this stop, as the thread does not hold the main interpreter's GIL",
                        "a variable can be read, with any `.attribute` or `[index]`; for more, stop where it does"));
    }
    const Fields& result = *parts_.agent.result();
    if (result.at(0) != "ok") throw core::RequestError(core::error("python.raised", result.at(1), ""));
    return {result.begin() + 1, result.end()};
}

// While an expression runs, only the program's end or a fault is a stop.
bool EvaluationPlan::can_pass(const Stop& stop) {
    if (stop.is_gpu_trap() && parts_.kernels.conditions().traps().take_trap()) return true;
    switch (stop.kind) {
        case Stop::Kind::interrupt: return on_hold();
        case Stop::Kind::runtime_trap: parts_.resolvers.sync(); return true;
        case Stop::Kind::breakpoint:
            if (!parts_.safe_points.take_hit(stop.breakpoint, stop.thread)) on_breakpoint(stop);
            return true;
        default: return false;
    }
}

// Either the user has interrupted, or the time is up. False if the expression must be left.
bool EvaluationPlan::on_hold() {
    const bool is_users = parts_.interrupter.take_signal();
    if (!is_users && (!deadline_ || Clock::now() < *deadline_)) return true;
    const bool is_cancelled = cancellations_ > 0;
    if (is_cancelled && (is_users || cancellations_ == most_cancellations)) {
        parts_.interrupter.put_back_signal();
        return false;
    }
    if (is_alone_) let_others_run();
    deadline_.reset();
    if ((is_users || is_cancelled) && !parts_.agent.result()) cancel();
    return true;
}

// The debugger holds all other threads or none.
void EvaluationPlan::on_breakpoint(const Stop& stop) {
    const bool may_hold = stop.thread != thread_ && hold_ != Agent::Hold::nowhere && cancellations_ == 0;
    if (may_hold && run_alone()) return parts_.debugger.defer(stop);
    pass(stop);
}

void EvaluationPlan::review() {
    using Hold = Agent::Hold;
    const std::uint64_t ticks = core::processor_ticks(parts_.pid, os_thread_);
    const bool holds_stop = parts_.agent.has_thread_waiting_to_stop() || parts_.debugger.has_deferred_stop();
    reviews_with_stop_held_ += holds_stop ? 1 : 0;
    // A sleep ends by itself, but it may be one of a loop that polls for the thread that is held.
    const bool is_idle = std::exchange(ticks_, ticks) == ticks;
    const bool is_stuck =
        core::is_in_timed_sleep(parts_.pid, os_thread_) ? reviews_with_stop_held_ > most_reviews_of_a_sleep : is_idle;
    if (hold_ == Hold::nowhere || (hold_ == Hold::at_stops && !(is_stuck && holds_stop))) return;
    hold_ = hold_ == Hold::at_any_event ? Hold::at_stops : Hold::nowhere;
    parts_.agent.hold_others(hold_);
    if (hold_ == Hold::nowhere && is_alone_) deadline_ = Clock::now();
}

// Repeated, as Python sleeps through a signal that comes just before it begins to wait.
void EvaluationPlan::cancel() {
    ++cancellations_;
    deadline_ = Clock::now() + time_to_cancel;
    // A signal also ends a wait, but Python handles signals only in its main thread.
    if (core::number(os_thread_) == core::number(parts_.pid)) {
        // Until the agent has set its handler, the signal would kill the program.
        if (core::has_handler_for(parts_.pid, protocol::cancel_signal))
            syscall(SYS_tgkill, core::number(parts_.pid), core::number(os_thread_), protocol::cancel_signal);
    } else if (cancellations_ == 1) {
        parts_.safe_points.arm_to_interrupt(thread_);
    }
}

// cuda-gdb cannot hold the other threads.
bool EvaluationPlan::run_alone() {
    is_alone_ = !parts_.debugger.try_console("set scheduler-locking on").error;
    return is_alone_;
}

void EvaluationPlan::let_others_run() {
    if (std::exchange(is_alone_, false)) parts_.debugger.try_console("set scheduler-locking off");
    if (const auto stop = parts_.debugger.take_deferred_stop()) pass(*stop);
    // A thread that took the GIL to a breakpoint in C++ could not be held there, so it is held at the line before.
    const bool is_first_time = !std::exchange(have_others_run_, true);
    if (is_first_time && hold_ == Agent::Hold::at_any_event && parts_.sites.has_host_code() &&
        parts_.stacks.count_python_threads() > 1)
        parts_.safe_points.arm_to_wake();
}

void EvaluationPlan::pass(const Stop& stop) {
    if (const auto number = parts_.sites.pass_hit(stop.breakpoint)) passed_.insert(*number);
}

void EvaluationPlan::tell_of_others() {
    if (have_others_run_ && parts_.stacks.count_python_threads() > 1)
        parts_.listener(Message{"Other threads ran meanwhile.\n"});
    for (const int number : passed_)
        parts_.listener(Message{fmt::format("Breakpoint {} was passed while the expression ran.\n", number)});
}

}  // namespace pycudadbg::gdb
