// One handler for each command of the prompt. Each throws core::RequestError if it cannot be done.
#pragma once

#include <string_view>

#include "gdb/console/commands.hpp"

namespace pycudadbg::gdb::handlers {

using Handler = void(CommandContext& context, std::string_view arguments);

// breakpoint_commands.cpp
Handler set_breakpoint, set_temporary_breakpoint, delete_breakpoints, enable_breakpoints, disable_breakpoints,
    set_condition, set_hit_condition, set_log_message, catch_raise, ignore_hits, list_breakpoints;

// inspection_commands.cpp
Handler backtrace, up, down, frame, thread, apply_to_threads, cuda, list_threads, list_libraries, print, list_locals,
    list_arguments, list_source, stats, save;

// process_commands.cpp
Handler list_processes, process;

// The arguments, if the line is a command with this handler.
std::optional<std::string_view> arguments_if(Handler* handler, std::string_view line);

// A whole number from `least` up, or `fallback` if there is no text.
int number_argument(std::string_view text, int least, std::optional<int> fallback = std::nullopt);

}  // namespace pycudadbg::gdb::handlers
