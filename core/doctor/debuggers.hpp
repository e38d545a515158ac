#pragma once

#include <string>

#include "core/finding.hpp"
#include "core/process/environment.hpp"
#include "core/process/private_folder.hpp"

namespace pycudadbg::core {

// A debugger that has been seen to start.
struct DebuggerProgram {
    Path path;
    bool is_cuda = false;
    Environment environment;  // Its own: what is meant for the program would break it.
};

// `choice` is auto, gdb, cuda-gdb or a path. Fails with a finding if none starts.
DebuggerProgram choose_debugger(const std::string& choice, const Environment& program_environment,
                                PrivateFolder& folder, const FindingSink& report);

}  // namespace pycudadbg::core
