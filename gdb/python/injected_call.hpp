#pragma once

#include "gdb/mi/threads.hpp"

namespace pycudadbg::gdb {

// Sends a stopped thread into an injected call, and gives the registers with which it will go on afterwards. gdb could
// call a function itself, but on recent processors that fails as it restores their registers.
processor::Registers inject_call(Threads& threads, core::ProcessId pid, ThreadNumber thread, core::Address call,
                                 std::uint64_t argument);

}  // namespace pycudadbg::gdb
