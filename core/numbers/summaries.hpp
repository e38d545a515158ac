// From what the log has to what is reported.
#pragma once

#include "core/numbers/bad_number.hpp"
#include "core/numbers/operation_reader.hpp"

namespace pycudadbg::core {

TensorSummary summary_of(const CheckedTensor& tensor);

OperationPlace place_of(const CheckedOperation& operation, const OperationReader& reader);

// For its last launch. Empty if it has none, or the call log has lost it.
std::string capture_command_for(const CheckedOperation& operation, const WatchedProcess& process);

}  // namespace pycudadbg::core
