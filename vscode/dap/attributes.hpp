// The attributes of a launch.json entry of our type.
#pragma once

#include "gdb/api/job.hpp"
#include "vscode/config/jsonc.hpp"

namespace pycudadbg::vscode::dap {

struct Attributes {
    gdb::JobOptions job;
    bool folds_glue = true;
    std::string terminal{};  // "integrated" or "external". Empty for the debug console.
    bool ignores_breakpoints = false;
};

// Each throws core::FatalError with the name of the attribute that is wrong.
Attributes launch_attributes(const Json& entry);
Attributes attach_attributes(const Json& entry);

}  // namespace pycudadbg::vscode::dap
