#include "runtime/checks/log_writer.hpp"

#include <cstdio>
#include <utility>

#include "runtime/checks/guarded.hpp"
#include "runtime/cuda/launches.hpp"
#include "runtime/shared/births.hpp"
#include "runtime/support/channel.hpp"
#include "runtime/support/python_api.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::Special;
using Purpose = OperationLog::Purpose;

struct Progress {
    std::uint64_t settled = 0;  // The operations before this one have been looked at.
    std::uint64_t told = 0;
    bool has_birth = false;  // In a gradient's formula, which must end before that can be judged.
};

Guarded<Progress> progress;

bool has_birth(OperationLog& log, const Operation& operation) {
    return log.purpose == Purpose::nans && (find_birth(log, operation, Special::nan) ||
                                            (log.finds_infinities && find_birth(log, operation, Special::infinity)));
}

void tell_launcher(bool is_urgent, OperationLog& log) {
    if (!is_urgent && !log.waits_for_each) {
        const Conversation unanswered(protocol::OperationsLogged{false});
    } else if (!report(protocol::OperationsLogged{is_urgent})) {
        log.purpose = Purpose::none;
    }
}

// Python's expressions can be run only at a stop in a thread that has the GIL. One that is not Python's must
// not ask for it, as its holder may be waiting for that thread.
void tell_of_birth(OperationLog& log) {
    const bool takes_gil = log.waits_for_each && &Py_IsInitialized != nullptr && Py_IsInitialized() != 0 &&
                           PyGILState_GetThisThreadState() != nullptr;
    const int state = takes_gil ? PyGILState_Ensure() : 0;
    tell_launcher(true, log);
    if (takes_gil) PyGILState_Release(state);
}

// Until `is_done`, which is asked after each look.
void wait_until(const auto& is_done, OperationLog& log) {
    constexpr std::uint64_t patience_ns = 10'000'000'000;
    constexpr std::uint64_t spinning_ns = 2'000'000;
    constexpr timespec pause{0, 200'000};
    std::uint64_t settled = progress.lock()->settled;
    std::uint64_t since = now_ns();
    for (look_at_results(log); log.purpose != Purpose::none && !is_done(); look_at_results(log)) {
        if (const std::uint64_t now = progress.lock()->settled; now != std::exchange(settled, now)) since = now_ns();
        const std::uint64_t waited = now_ns() - since;
        if (waited > spinning_ns) nanosleep(&pause, nullptr);
        if (waited > patience_ns || connection().log->has_met_fault) log.abandoned_until = log.operations.head.load();
    }
}

void wait_for_room(std::uint64_t operands, OperationLog& log) {
    // Other threads may be past this check, and an operation that is under way has earlier operands.
    const auto has_room = [&] {
        const std::uint64_t unread = log.operations.head - log.operations_read;
        return unread == 0 || (unread + operands <= log.operations.size / 2 &&
                               log.operands.head + operands - log.operands_read <= log.operands.size / 4 * 3);
    };
    const auto is_read = [&] {
        if (progress.lock()->settled > log.operations_read) tell_launcher(true, log);
        return has_room();
    };
    if (!has_room()) wait_until(is_read, log);
}

}  // namespace

OperationLog* wanted_operation_log() {
    call_log::CallLog* log = connection().log;
    if (log == nullptr || !log->settings.checks_operations) return nullptr;
    return operations_in(*log).purpose.load(std::memory_order_relaxed) == Purpose::none ? nullptr
                                                                                        : &operations_in(*log);
}

call_log::Span log_operands(std::span<const LoggedOperand> operands, OperationLog& log) {
    wait_for_room(operands.size(), log);
    const auto one_at_a_time = progress.lock();
    const call_log::Span span{log.operands.head, operands.size()};
    for (const auto& [operand, tally] : operands) {
        const std::uint64_t at = log.operands.add(operand);
        if (tally) log.results[at % log.results.size()] = {*tally, seal_of(*tally, at)};
    }
    return span;
}

void look_at_results(OperationLog& log) {
    constexpr std::uint64_t operations_in_batch = 512;
    bool is_urgent = false;
    bool is_due = false;
    {
        const auto seen = progress.lock();
        while (const Operation* operation = is_urgent ? nullptr : log.operations.find(seen->settled)) {
            if (seen->settled >= log.abandoned_until && !log.has_all_results(*operation)) break;
            ++seen->settled;
            seen->has_birth = seen->has_birth || has_birth(log, *operation);
            is_urgent = !operation->is_in_formula && std::exchange(seen->has_birth, false);
        }
        is_due = is_urgent || seen->settled - seen->told >= operations_in_batch;
        if (is_due) seen->told = seen->settled;
    }
    if (is_due) is_urgent ? tell_of_birth(log) : tell_launcher(false, log);
    if (is_urgent && log.purpose != Purpose::none) look_at_results(log);
}

void wait_for_results(OperationLog& log) {
    const std::uint64_t end = log.operations.head;
    wait_until([&] { return progress.lock()->settled >= end; }, log);
}

void follow_up(OperationLog& log) { log.waits_for_each ? wait_for_results(log) : look_at_results(log); }

void report_problem(std::string_view what, std::string_view detail, OperationLog& log) {
    if (log.problem.front() != '\0') return;
    std::snprintf(log.problem.data(), log.problem.size(), "%.*s%.*s", static_cast<int>(what.size()), what.data(),
                  static_cast<int>(detail.size()), detail.data());
    tell_launcher(true, log);
}

}  // namespace pycudadbg::runtime
