#pragma once

#include <functional>

#include "core/process/private_folder.hpp"
#include "gdb/mi/client.hpp"

namespace pycudadbg::gdb {

// Keeps the user's commands to the debugger from running, copying or replacing the program behind our back. It works by
// the debugger's hooks, and so also sees abbreviations, aliases, scripts, and commands that run other commands.
class CommandGuard {
public:
    CommandGuard(MiClient& debugger, core::PrivateFolder& folder) : debugger_(debugger), folder_(folder) {}

    // Throws core::RequestError if the work has met a command that is refused.
    void while_on(const std::function<void()>& work);

private:
    void install();
    void turn_off();

    MiClient& debugger_;
    core::PrivateFolder& folder_;
    bool is_installed_ = false;
};

}  // namespace pycudadbg::gdb
