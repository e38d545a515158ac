// One handler for each command of the prompt. Each throws core::RequestError if it cannot be done.
#pragma once

#include <string_view>

#include "gdb/api/console.hpp"

namespace pycudadbg::gdb::handlers {

// What a command's handler works with.
struct CommandContext {
    Job& job;
    Focus& focus;
    const Listener& show;
    ConsoleState& state;

    [[nodiscard]] View view() const { return job.ask(request::ReadStack{focus.frame()}); }
    void pass_through(std::string command) const {
        job.ask(request::DebuggerCommand{focus.frame(), std::move(command)});
    }
    // Moves the focus there, and shows that.
    void move_to(const View& view, bool is_new_thread = false) const;
    // Gives another command.
    void execute(std::string_view line);
};

using Handler = void(CommandContext& context, std::string_view arguments);

// breakpoint_commands.cpp
Handler set_breakpoint, set_temporary_breakpoint, delete_breakpoints, enable_breakpoints, disable_breakpoints,
    set_condition, set_hit_condition, set_log_message, catch_raise, catch_failure, ignore_hits, list_breakpoints;
// A number, or `$bpnum` for the last that was set.
int breakpoint_number(const CommandContext& context, std::string_view text);

// inspection_commands.cpp
Handler backtrace, up, down, frame, thread, apply_to_threads, cuda, list_threads, list_libraries, print, print_in_lines,
    list_locals, list_arguments, stats, save, whose;

// source_commands.cpp
Handler list_source, list_function;

// script_commands.cpp
Handler display, undisplay, list_displays, begin_commands, source, save_breakpoints;
void show_displays(CommandContext& context);
void add_to_commands(CommandContext& context, std::string_view line);
void queue_lines_of(ConsoleState& state, const core::Path& file, const std::vector<std::string>& lines);

// debugger_commands.cpp
Handler call, set_variable, set, examine, output, print_formatted, watch, watch_reads, watch_accesses, python, shell,
    refuse_block, refuse_automatic_output, refuse_library_catch, refuse_memory_regions, refuse_screen, refuse_page;
// run_commands.cpp
Handler resume, step, next, finish, until, advance, step_instruction, next_instruction, resume_with_signal, jump,
    return_from_frame, interrupt, wait_for_stop, restart, quit, detach, refuse_target_change;
// process_commands.cpp
Handler list_processes, process;

// The arguments, if the line is a command with this handler.
std::optional<std::string_view> arguments_if(Handler* handler, std::string_view line);

bool is_ours(std::string_view line);
// Whether the line is a command that lets the program run, or ends it.
bool moves_program(std::string_view line);

// A whole number from `least` up, or `fallback` if there is no text.
int number_argument(std::string_view text, int least, std::optional<int> fallback = std::nullopt);

}  // namespace pycudadbg::gdb::handlers
