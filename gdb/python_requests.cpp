#include "gdb/python_requests.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "core/at_exit.hpp"
#include "core/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::chrono::milliseconds time_alone{250};
constexpr std::chrono::milliseconds time_to_cancel{500};
constexpr int most_cancellations = 3;

}  // namespace

Agent::Fields PythonRequests::run(Agent::Fields request) {
    if (core::join(request, " ").size() > protocol::longest_answer)
        throw refusal(fmt::format("an expression may have at most {} bytes", protocol::longest_answer));
    const ThreadNumber thread = parts_.stacks.held_thread().value();
    Run run{thread, parts_.threads.identity(thread).id};
    // cuda-gdb cannot hold the other threads.
    run.is_alone = !parts_.debugger.try_console("set scheduler-locking on").error;
    if (run.is_alone) run.deadline = Clock::now() + time_alone;

    parts_.agent.begin_request(run.os_thread, std::move(request));
    is_running_ = true;
    const core::AtExit done([this] { is_running_ = false; });
    const bool has_result = wait_for_result(run);
    run.passed.merge(parts_.agent.end_request());
    tell_of_others(run);
    parts_.safe_points.disarm();
    if (run.is_alone) let_others_run(run);
    if (!has_result) {
        parts_.stacks.release();
        throw core::Refusal(core::error("python.expression-unfinished",
                                        fmt::format("thread {} is still inside the expression", core::number(thread)),
                                        "after `continue`, the program goes on when the expression ends"));
    }
    parts_.interrupter.settle();

    const Agent::Fields& result = *parts_.agent.result();
    if (result.at(0) != "ok") throw core::Refusal(core::error("python.raised", result.at(1), ""));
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
        if (signal == "SIGSTOP" ? on_hold(run) : may_go_on_(record, run.passed)) continue;
        parts_.debugger.put_back(std::move(record));
        return false;
    }
}

MiRecord PythonRequests::next_stop(Run& run) {
    bool is_held = false;
    while (true) {
        if (auto record = parts_.debugger.next_record()) {
            if (record->kind == MiRecord::Kind::execution) return std::move(*record);
            may_go_on_(*record, run.passed);
        } else if (!run.deadline || is_held) {
            parts_.loop.run_once();
        } else if (!parts_.loop.run_until([this] { return parts_.debugger.has_news(); },
                                          std::chrono::ceil<std::chrono::milliseconds>(*run.deadline - Clock::now()))) {
            if (!parts_.interrupter.has_signal_under_way()) parts_.interrupter.freeze();
            is_held = true;
        }
    }
}

// Either the user has interrupted, or the time is up. False if the expression must be left.
bool PythonRequests::on_hold(Run& run) {
    const bool is_users = parts_.interrupter.take_signal();
    parts_.interrupter.settle();
    if (!is_users && (!run.deadline || Clock::now() < *run.deadline)) return true;
    const bool is_cancelled = run.cancellations > 0;
    if (is_cancelled && (is_users || run.cancellations == most_cancellations)) return false;
    if (run.is_alone) let_others_run(run);
    run.deadline.reset();
    if ((is_users || is_cancelled) && !parts_.agent.result()) cancel(run);
    return true;
}

// Repeated, as Python sleeps through a signal that comes just before it begins to wait.
void PythonRequests::cancel(Run& run) {
    ++run.cancellations;
    run.deadline = Clock::now() + time_to_cancel;
    // A signal also ends a wait, but Python handles signals only in its main thread.
    if (core::number(run.os_thread) == core::number(pid_)) {
        syscall(SYS_tgkill, core::number(pid_), core::number(run.os_thread), protocol::cancel_signal);
    } else if (run.cancellations == 1) {
        parts_.safe_points.arm_to_interrupt(run.thread);
    }
}

void PythonRequests::let_others_run(Run& run) {
    parts_.debugger.try_console("set scheduler-locking off");
    run.is_alone = false;
}

void PythonRequests::tell_of_others(const Run& run) {
    if (!run.is_alone && parts_.stacks.count_python_threads() > 1)
        parts_.listener(Message{"Other threads ran meanwhile.\n"});
    for (const int number : run.passed)
        parts_.listener(Message{fmt::format("Breakpoint {} was passed while the expression ran.\n", number)});
}

}  // namespace pycudadbg::gdb
