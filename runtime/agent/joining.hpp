// Starts the agent for a launcher that has attached. See gdb/python/agent_loader.hpp.
#pragma once

namespace pycudadbg::runtime {

// Unless Python code `may_run` at this point, that is left to a pending call, or to a new thread.
void join_launcher(bool may_run);

// preload/startup_hook.cpp has this, for an interpreter that has not started yet.
void start_agent_with_python();

}  // namespace pycudadbg::runtime
