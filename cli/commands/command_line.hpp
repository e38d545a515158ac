#pragma once

#include <variant>

#include "cli/commands/options.hpp"

namespace pycudadbg::cli {

// There is nothing more to do: help was shown, or the mistake was.
struct Finished {
    int status = 0;
};

using Request =
    std::variant<RunOptions, AttachOptions, DoctorOptions, StacksOptions, BuildOptions, VscodeOptions, DapOptions,
                 TraceOptions, CatchOptions, CaptureOptions, ReplayOptions, CompareOptions, InspectOptions, SendOptions,
                 JobsOptions, McpOptions, NewOptions, CompletionOptions, Finished>;

Request parse_command_line(const std::vector<std::string>& arguments);

}  // namespace pycudadbg::cli
