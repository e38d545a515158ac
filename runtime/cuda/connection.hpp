#pragma once

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {

struct Connection {
    call_log::CallLog* log = nullptr;  // Null if no launcher wants one.
    unsigned number = 0;               // A fork makes a new connection.
};

// The first call offers the launcher a call log, and waits for its settings.
const Connection& connection();

int this_thread_id();

}  // namespace pycudadbg::runtime
