// Adding to the operation log, and telling the launcher when there is something to read.
#pragma once

#include <span>
#include <string_view>

#include "runtime/shared/operation_log.hpp"

namespace pycudadbg::runtime {

using call_log::Operand;
using call_log::Operation;
using call_log::OperationLog;

// Null unless operations are being checked.
OperationLog* wanted_operation_log();

struct LoggedOperand {
    Operand operand;
    std::optional<scan::Tally> tally;  // That of a scan on the CPU.
};

// It first waits until the launcher has read enough.
call_log::Span log_operands(std::span<const LoggedOperand> operands, OperationLog& log);

// Looks at the results that have arrived. The launcher is told at once of what may be a birth, while the launch is
// still in the call log and its modules are alive. It may then stop this thread.
void look_at_results(OperationLog& log);

// The same, once all that is logged by now has its results, or the GPU has long stood still.
void wait_for_results(OperationLog& log);

// After adding operations: one of those two, as the launcher wishes.
void follow_up(OperationLog& log);

// Only the first is kept.
void report_problem(std::string_view what, std::string_view detail, OperationLog& log);

}  // namespace pycudadbg::runtime
