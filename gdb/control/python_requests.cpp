#include "gdb/control/python_requests.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "core/process/proc.hpp"
#include "core/util/at_exit.hpp"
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

Agent::Fields PythonRequests::run(Agent::Fields request) {
    if (core::join(request, " ").size() > protocol::longest_answer)
        throw refusal(fmt::format("an expression may have at most {} bytes", protocol::longest_answer));
    const ThreadNumber thread = parts_.stacks.held_thread().value();
    Run run{thread, parts_.threads.identity(thread).id};
    parts_.agent.begin_request(run.os_thread, std::move(request));
    if (!run_alone(run)) {
        let_others_run(run);
    } else if (!parts_.debugger.has_deferred_stop()) {
        run.deadline = Clock::now() + time_alone;
    }

    const auto reviews = parts_.loop.every(review_period, [&] { run.is_review_due = true; });
    is_running_ = true;
    const core::AtExit done([this] { is_running_ = false; });
    const bool has_result = wait_for_result(run);
    run.passed.merge(parts_.agent.end_request());
    tell_of_others(run);
    parts_.safe_points.disarm();
    if (run.is_alone) parts_.debugger.try_console("set scheduler-locking off");
    if (!has_result) {
        parts_.stacks.release();
        throw core::RequestError(
            core::error("python.expression-unfinished",
                        fmt::format("thread {} is still inside the expression", core::number(thread)),
                        "after `continue`, the program goes on when the expression ends"));
    }
    parts_.interrupter.settle();

    const Agent::Fields& result = *parts_.agent.result();
    if (result.at(0) != "ok") throw core::RequestError(core::error("python.raised", result.at(1), ""));
    return {result.begin() + 1, result.end()};
}

bool PythonRequests::wait_for_result(Run& run) {
    while (true) {
        parts_.threads.select(run.thread);
        parts_.debugger.execute("-exec-continue");
        MiRecord record = next_stop(run);
        const MiValue& stop = record.results;
        const ThreadNumber thread{stop["thread-id"].integer().value_or(0)};
        const std::string& signal = stop["signal-name"].text;
        if (signal == "SIGTRAP" && thread == run.thread && parts_.agent.result()) return true;
        if (parts_.safe_points.take_hit(stop["bkptno"].integer().value_or(0), thread)) continue;
        if (breakpoint_of(stop)) {
            on_breakpoint(run, std::move(record));
            continue;
        }
        if (signal == "SIGSTOP" ? on_hold(run) : may_go_on_(record)) continue;
        parts_.debugger.put_back(std::move(record));
        return false;
    }
}

MiRecord PythonRequests::next_stop(Run& run) {
    bool is_held = false;
    while (true) {
        if (auto record = parts_.debugger.next_record()) {
            if (record->kind == MiRecord::Kind::execution) return std::move(*record);
            may_go_on_(*record);
        } else if (std::exchange(run.is_review_due, false)) {
            review(run);
        } else if (!run.deadline || is_held) {
            parts_.loop.run_once();
        } else if (!parts_.loop.run_until([this] { return parts_.debugger.has_news(); }, lock_check_period)) {
            // While the others are held, nothing can free a lock, such as the GIL.
            if (run.is_alone && run.cancellations == 0 && core::waits_for_lock(pid_, run.os_thread))
                run.deadline = Clock::now();
            if (Clock::now() < *run.deadline) continue;
            parts_.interrupter.freeze();
            is_held = true;
        }
    }
}

// Either the user has interrupted, or the time is up. False if the expression must be left.
bool PythonRequests::on_hold(Run& run) {
    const bool is_users = parts_.interrupter.take_signal();
    if (!is_users && (!run.deadline || Clock::now() < *run.deadline)) return true;
    const bool is_cancelled = run.cancellations > 0;
    if (is_cancelled && (is_users || run.cancellations == most_cancellations)) {
        parts_.interrupter.put_back_signal();
        return false;
    }
    if (run.is_alone) let_others_run(run);
    run.deadline.reset();
    if ((is_users || is_cancelled) && !parts_.agent.result()) cancel(run);
    return true;
}

// The debugger holds all other threads or none.
void PythonRequests::on_breakpoint(Run& run, MiRecord stop) {
    const ThreadNumber thread{stop.results["thread-id"].integer().value_or(0)};
    const bool may_hold = thread != run.thread && run.hold != Agent::Hold::nowhere && run.cancellations == 0;
    if (may_hold && run_alone(run)) return parts_.debugger.defer(std::move(stop));
    pass(run, stop);
}

void PythonRequests::review(Run& run) {
    using Hold = Agent::Hold;
    const std::uint64_t ticks = core::processor_ticks(pid_, run.os_thread);
    const bool holds_stop = parts_.agent.has_thread_waiting_to_stop() || parts_.debugger.has_deferred_stop();
    run.reviews_with_stop_held += holds_stop ? 1 : 0;
    // A sleep ends by itself, but it may be one of a loop that polls for the thread that is held.
    const bool is_idle = std::exchange(run.ticks, ticks) == ticks;
    const bool is_stuck =
        core::is_in_timed_sleep(pid_, run.os_thread) ? run.reviews_with_stop_held > most_reviews_of_a_sleep : is_idle;
    if (run.hold == Hold::nowhere || (run.hold == Hold::at_stops && !(is_stuck && holds_stop))) return;
    run.hold = run.hold == Hold::at_any_event ? Hold::at_stops : Hold::nowhere;
    parts_.agent.hold_others(run.hold);
    if (run.hold == Hold::nowhere && run.is_alone) run.deadline = Clock::now();
}

// Repeated, as Python sleeps through a signal that comes just before it begins to wait.
void PythonRequests::cancel(Run& run) {
    ++run.cancellations;
    run.deadline = Clock::now() + time_to_cancel;
    // A signal also ends a wait, but Python handles signals only in its main thread.
    if (core::number(run.os_thread) == core::number(pid_)) {
        // Until the agent has set its handler, the signal would kill the program.
        if (core::has_handler_for(pid_, protocol::cancel_signal))
            syscall(SYS_tgkill, core::number(pid_), core::number(run.os_thread), protocol::cancel_signal);
    } else if (run.cancellations == 1) {
        parts_.safe_points.arm_to_interrupt(run.thread);
    }
}

// cuda-gdb cannot hold the other threads.
bool PythonRequests::run_alone(Run& run) {
    run.is_alone = !parts_.debugger.try_console("set scheduler-locking on").error;
    return run.is_alone;
}

void PythonRequests::let_others_run(Run& run) {
    if (std::exchange(run.is_alone, false)) parts_.debugger.try_console("set scheduler-locking off");
    if (const auto stop = parts_.debugger.take_deferred_stop()) pass(run, *stop);
    // A thread that took the GIL to a breakpoint in C++ could not be held there, so it is held at the line before.
    const bool is_first_time = !std::exchange(run.have_others_run, true);
    if (is_first_time && run.hold == Agent::Hold::at_any_event && parts_.sites.has_host_code() &&
        parts_.stacks.count_python_threads() > 1)
        parts_.safe_points.arm_to_wake();
}

void PythonRequests::pass(Run& run, const MiRecord& stop) {
    if (const auto number = parts_.sites.pass_hit(breakpoint_of(stop.results).value_or(0))) run.passed.insert(*number);
}

void PythonRequests::tell_of_others(const Run& run) {
    if (run.have_others_run && parts_.stacks.count_python_threads() > 1)
        parts_.listener(Message{"Other threads ran meanwhile.\n"});
    for (const int number : run.passed)
        parts_.listener(Message{fmt::format("Breakpoint {} was passed while the expression ran.\n", number)});
}

}  // namespace pycudadbg::gdb
