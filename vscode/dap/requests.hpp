// One handler for each request. Each gives the response's body, or throws core::RequestError.
#pragma once

#include "vscode/dap/adapter.hpp"

namespace pycudadbg::vscode::dap::requests {

using Handler = Json(Adapter& adapter, const Json& arguments);

// session_requests.cpp
Handler initialize, launch, attach, configuration_done, restart, terminate, set_breakpoints, set_function_breakpoints,
    set_exception_breakpoints, resume, pause, step_in, next, step_out, cancel;

// stack_requests.cpp
Handler threads, stack_trace, source, exception_info, set_gpu_focus;

// value_requests.cpp
Handler scopes, variables, set_variable, evaluate, completions;

}  // namespace pycudadbg::vscode::dap::requests
