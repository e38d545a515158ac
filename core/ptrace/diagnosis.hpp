// Why ptrace says "Operation not permitted".
#pragma once

#include <string_view>
#include <vector>

#include "core/ptrace/facts.hpp"
#include "core/util/finding.hpp"

namespace pycudadbg::core {

// Every cause that applies. Empty if the kernel would allow it.
std::vector<Finding> obstacles_to_attach(const TracerFacts& tracer, const TraceeFacts& tracee);

// Those that stop a debugger from attaching even to a child of ours that admits it.
std::vector<Finding> obstacles_to_launch(const TracerFacts& tracer);

// For an attach that has failed. It names at least one cause, if only as a guess.
FatalError refused_attach(ProcessId pid, std::string_view message);

// Throws what refused_attach would, before anything has been tried.
void require_attachable(ProcessId pid);

// Throws the obstacles to a launch, if there are any.
void require_launchable();

}  // namespace pycudadbg::core
