// Calls in a C++ expression that the debugger could not make, as they are inline and have no code: the commonest
// methods of a tensor, and isnan and its kin. We work them out, and give the debugger the result in their place.
#pragma once

#include <optional>
#include <string>

#include "gdb/mi/client.hpp"
#include "gdb/values/handles.hpp"

namespace pycudadbg::gdb {

// From the text alone, which is left as it is unless evaluating an argument twice is the same as once.
std::string with_number_tests_spelled_out(std::string_view expression);

// Whether its text has what may be a call of a tensor's method.
bool may_call_tensor_method(std::string_view expression);

// These work in the frame that the debugger has selected, and throw core::RequestError.
std::string with_tensors_read(MiClient& debugger, std::string_view expression, const Readers& readers);
// Nothing unless the whole expression is a tensor with subscripts.
std::optional<core::Array> part_of_tensor(MiClient& debugger, std::string_view expression, const Readers& readers);

}  // namespace pycudadbg::gdb
