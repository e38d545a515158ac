// What a background job can be. Each returns when it is over.
#pragma once

#include "cli/background/switchboard.hpp"
#include "core/launch/wrapped_program.hpp"

namespace pycudadbg::cli {

// Takes a debugged program to its end, with a console for each client. Nothing unless the program ended by itself.
std::optional<core::ExitStatus> serve_debugging(Switchboard& board, gdb::JobOptions options,
                                                const std::vector<std::string>& breakpoints, bool shows_first_stop);

// The same for a program that is only watched, and so never stops. `watch` runs it.
std::optional<core::ExitStatus> serve_watching(
    Switchboard& board, core::WrapperOptions options,
    const std::function<core::ExitStatus(const core::WrapperOptions&)>& watch);

}  // namespace pycudadbg::cli
