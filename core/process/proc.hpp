// What /proc says about a process. A process can vanish at any moment, so all of it may be empty.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/process/environment.hpp"
#include "core/util/files.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

Path proc_path(ProcessId pid, std::string_view entry);

// A line of /proc/PID/status, such as "TracerPid".
std::string status_field(ProcessId pid, std::string_view name);
std::string field_in(std::string_view status, std::string_view name);

std::vector<ProcessId> all_processes();
std::vector<ProcessId> descendants_of(ProcessId pid);
std::vector<OsThreadId> threads_of(ProcessId pid);

// The process that has this thread. People take ids from tools that list threads.
ProcessId process_of(ProcessId thread);

// In another pid namespace a thread has another id for itself than it has for us.
OsThreadId thread_known_within_as(ProcessId pid, OsThreadId own_id);

// The thread that is tracing it, if one is.
std::optional<ProcessId> tracer_of(ProcessId pid);

// As it would be typed.
std::string command_line_of(ProcessId pid);
std::string short_command_line_of(ProcessId pid);  // On one line, without the program's folder.
Environment environment_of(ProcessId pid);
bool is_python(ProcessId pid);  // A debugger that has Python in it is not.
// That of a Jupyter kernel, if its server has said. Empty for any other process.
std::string notebook_of(ProcessId pid);

// Whether it has a GPU open.
bool uses_gpu(ProcessId pid);

// What must be put before the process's own paths for us to open them. Empty unless it is in another mount namespace.
Path root_of(ProcessId pid);
inline Path through_root(const Path& root, const Path& file) { return root.native() + file.native(); }

// The state letter of each thread: R, S, D, t (stopped by a debugger), Z and so on.
std::string thread_states(ProcessId pid);

// Polls, as /proc gives no notice of a change. It blocks the event loop.
void wait_while(const std::function<bool()>& holds, std::chrono::milliseconds limit,
                std::chrono::milliseconds period = std::chrono::milliseconds(1));

// Returns once the thread is not on its way out, or its tracer has collected it.
void wait_until_collected(OsThreadId thread, std::chrono::milliseconds limit);

// Whether it has gone or is a zombie.
bool has_died(ProcessId pid);

// Whether it has threads, and a debugger has stopped all that are alive.
bool is_held_by_debugger(ProcessId pid);
bool has_thread_held_by_debugger(ProcessId pid);

// Processor time used so far, in clock ticks.
std::uint64_t processor_ticks(ProcessId pid);
std::uint64_t processor_ticks(ProcessId pid, OsThreadId thread);

// Whether the thread is in a sleep that will end by itself.
bool is_in_timed_sleep(ProcessId pid, OsThreadId thread);

bool waits_for_lock(ProcessId pid, OsThreadId thread);

bool has_handler_for(ProcessId pid, int signal);

// Whether the signal was sent to the process, and no thread has taken it yet.
bool has_queued(ProcessId pid, int signal);
bool has_queued(OsThreadId thread, int signal);
bool is_blocking(OsThreadId thread, int signal);

struct Mapping {
    AddressRange range;
    bool readable = false;
    bool writable = false;
    bool executable = false;
    std::uint64_t file_offset = 0;
    std::string name;  // A path, "[vdso]" or the like, or empty.
    std::uint64_t inode = 0;
};

std::vector<Mapping> parse_mappings(std::string_view maps);
std::vector<Mapping> read_mappings(ProcessId pid);

}  // namespace pycudadbg::core
