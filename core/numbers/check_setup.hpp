// What the runtime asks of a launcher that has its operations checked.
#pragma once

#include "core/cuda/call_log_reader.hpp"

namespace pycudadbg::core {

// What the settings of a call log need for its operations to be checked.
call_log::Settings with_checks(call_log::Settings settings);

// Answers a KernelToCheck.
void describe_parameters(const RuntimeReport& report, const CallLogReader& log);

}  // namespace pycudadbg::core
