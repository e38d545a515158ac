#include "core/process/proc.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <map>
#include <thread>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// What follows the command name, which may itself hold spaces and brackets.
std::string stat_fields(const Path& stat) {
    const std::string content = read_file(stat).value_or("");
    const auto name_end = content.rfind(") ");
    return name_end == std::string::npos ? std::string() : content.substr(name_end + 2);
}

template <class Id>
std::vector<Id> ids_in(const Path& folder) {
    std::vector<Id> ids;
    for (const Path& entry : list_folder(folder)) {
        if (const auto id = parse_number<int>(entry.filename().native())) ids.push_back(Id{*id});
    }
    std::ranges::sort(ids);
    return ids;
}

std::uint64_t hex(std::string_view text) { return parse_number<std::uint64_t>(text, 16).value_or(0); }

bool is_in_signal_set(std::string_view set, int signal) { return ((hex(set) >> (signal - 1)) & 1U) != 0; }

Path thread_path(ProcessId pid, OsThreadId thread) { return proc_path(pid, "task") / std::to_string(number(thread)); }

std::uint64_t ticks_in(const Path& stat_file) {
    constexpr std::size_t user_time = 11;
    constexpr std::size_t system_time = 12;
    const std::string stat = stat_fields(stat_file);
    const auto fields = split(stat, ' ');
    if (fields.size() <= system_time) return 0;
    return parse_number<std::uint64_t>(fields[user_time]).value_or(0) +
           parse_number<std::uint64_t>(fields[system_time]).value_or(0);
}

std::optional<long> system_call_of(ProcessId pid, OsThreadId thread) {
    const std::string call = read_file(thread_path(pid, thread) / "syscall").value_or("");
    return parse_number<long>(split_word(call).first);
}

}  // namespace

Path proc_path(ProcessId pid, std::string_view entry) { return Path("/proc") / std::to_string(number(pid)) / entry; }

std::string status_field(ProcessId pid, std::string_view name) {
    return field_in(read_file(proc_path(pid, "status")).value_or(""), name);
}

std::string field_in(std::string_view status, std::string_view name) {
    for (const auto line : split(status, '\n')) {
        const auto colon = line.find(':');
        if (line.substr(0, colon) == name) return std::string(trim(line.substr(colon + 1)));
    }
    return {};
}

std::vector<ProcessId> all_processes() { return ids_in<ProcessId>("/proc"); }

std::vector<ProcessId> descendants_of(ProcessId pid) {
    std::multimap<std::string, ProcessId> by_parent;
    for (const ProcessId each : all_processes()) by_parent.emplace(status_field(each, "PPid"), each);
    std::vector<ProcessId> family = {pid};
    for (std::size_t next = 0; next < family.size(); ++next) {
        while (const auto child = by_parent.extract(std::to_string(number(family[next]))))
            family.push_back(child.mapped());
    }
    return {family.begin() + 1, family.end()};
}

// Ids wrap around, so the main thread's need not be the least.
std::vector<OsThreadId> threads_of(ProcessId pid) {
    auto threads = ids_in<OsThreadId>(proc_path(pid, "task"));
    std::ranges::rotate(threads, std::ranges::find(threads, OsThreadId{number(pid)}));
    return threads;
}

ProcessId process_of(ProcessId thread) {
    return ProcessId{parse_number<int>(status_field(thread, "Tgid")).value_or(number(thread))};
}

std::optional<ProcessId> tracer_of(ProcessId pid) {
    const int tracer = parse_number<int>(status_field(pid, "TracerPid")).value_or(0);
    return tracer == 0 ? std::nullopt : std::optional(ProcessId{tracer});
}

std::string command_line_of(ProcessId pid) {
    const std::string raw = read_file(proc_path(pid, "cmdline")).value_or("");
    std::vector<std::string> words;
    // A program that has set its own title pads it with nulls.
    for (const auto word : split(std::string_view(raw).substr(0, raw.find_last_not_of('\0') + 1), '\0'))
        words.push_back(shell_quote(word));
    return join(words, " ");
}

std::string short_command_line_of(ProcessId pid) {
    constexpr std::size_t longest = 100;
    std::string command = replace_all(command_line_of(pid), "\n", " ");
    if (command.starts_with('/')) command.erase(0, command.rfind('/', command.find(' ')) + 1);
    return fmt::format("{:.{}}", command, longest);
}

Environment environment_of(ProcessId pid) {
    const std::string raw = read_file(proc_path(pid, "environ")).value_or("");
    return Environment::from(split(raw, '\0'));
}

bool is_python(ProcessId pid) {
    static constexpr auto debuggers = std::to_array<std::string_view>({"gdb", "cuda-gdb", "rocgdb", "lldb"});
    const std::string name = link_target(proc_path(pid, "exe")).filename();
    return name.starts_with("python") || (!starts_with_any(name, debuggers) &&
                                          contains(read_file(proc_path(pid, "maps")).value_or(""), "/libpython3"));
}

// What a kernel starts inherits the variable.
std::string notebook_of(ProcessId pid) {
    return contains(command_line_of(pid), "ipykernel") ? environment_of(pid).get("JPY_SESSION_NAME") : "";
}

OsThreadId thread_known_within_as(ProcessId pid, OsThreadId own_id) {
    if (link_target(proc_path(pid, "ns/pid")) == link_target("/proc/self/ns/pid")) return own_id;
    for (const OsThreadId thread : threads_of(pid)) {
        if (status_field(ProcessId{number(thread)}, "NSpid").ends_with(fmt::format("\t{}", number(own_id))))
            return thread;
    }
    return own_id;
}

bool uses_gpu(ProcessId pid) {
    return std::ranges::any_of(list_folder(proc_path(pid, "fd")), [](const Path& descriptor) {
        const Path file = link_target(descriptor);
        return file == "/dev/nvidia-uvm" || file == "/dev/dxg";  // The second is WSL's.
    });
}

Path root_of(ProcessId pid) {
    const Path theirs = link_target(proc_path(pid, "ns/mnt"));
    return theirs.empty() || theirs == link_target("/proc/self/ns/mnt") ? Path() : proc_path(pid, "root");
}

std::string thread_states(ProcessId pid) {
    std::string states;
    for (const Path& thread : list_folder(proc_path(pid, "task"))) {
        states += stat_fields(thread / "stat").substr(0, 1);
    }
    return states;
}

void wait_while(const std::function<bool()>& holds, std::chrono::milliseconds limit, std::chrono::milliseconds period) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (holds() && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(period);
}

void wait_until_collected(OsThreadId thread, std::chrono::milliseconds limit) {
    // An ending thread gives up its memory, which is what wakes pthread_join, before it is a zombie.
    const auto is_ending = [thread] {
        const auto status = read_file(proc_path(ProcessId{number(thread)}, "status"));
        return status && field_in(*status, "VmSize").empty();
    };
    wait_while(is_ending, limit);
}

bool has_died(ProcessId pid) { return thread_states(pid).find_first_not_of("ZX") == std::string::npos; }

bool is_held_by_debugger(ProcessId pid) {
    const std::string states = thread_states(pid);
    return contains(states, "t") && states.find_first_not_of("tZ") == std::string::npos;
}

bool has_thread_held_by_debugger(ProcessId pid) { return contains(thread_states(pid), "t"); }

std::uint64_t processor_ticks(ProcessId pid) { return ticks_in(proc_path(pid, "stat")); }

std::uint64_t processor_ticks(ProcessId pid, OsThreadId thread) { return ticks_in(thread_path(pid, thread) / "stat"); }

bool is_in_timed_sleep(ProcessId pid, OsThreadId thread) {
    const auto call = system_call_of(pid, thread);
    return call == SYS_clock_nanosleep || call == SYS_nanosleep;
}

bool waits_for_lock(ProcessId pid, OsThreadId thread) { return system_call_of(pid, thread) == SYS_futex; }

bool has_handler_for(ProcessId pid, int signal) { return is_in_signal_set(status_field(pid, "SigCgt"), signal); }

bool has_queued(ProcessId pid, int signal) { return is_in_signal_set(status_field(pid, "ShdPnd"), signal); }

bool has_queued(OsThreadId thread, int signal) {
    return is_in_signal_set(status_field(ProcessId{number(thread)}, "SigPnd"), signal);
}

bool is_blocking(OsThreadId thread, int signal) {
    return is_in_signal_set(status_field(ProcessId{number(thread)}, "SigBlk"), signal);
}

std::vector<Mapping> parse_mappings(std::string_view maps) {
    constexpr std::size_t columns_before_name = 5;
    std::vector<Mapping> mappings;
    for (std::string_view line : split(maps, '\n')) {
        std::vector<std::string_view> columns(columns_before_name);
        for (auto& column : columns) std::tie(column, line) = split_word(line);
        const auto bounds = split(columns[0], '-');
        if (bounds.size() != 2) continue;
        mappings.push_back({.range = {{hex(bounds[0])}, {hex(bounds[1])}},
                            .readable = contains(columns[1], "r"),
                            .writable = contains(columns[1], "w"),
                            .executable = contains(columns[1], "x"),
                            .file_offset = hex(columns[2]),
                            .name = replace_all(std::string(line), "\\012", "\n"),
                            .inode = parse_number<std::uint64_t>(columns[4]).value_or(0)});
    }
    return mappings;
}

std::vector<Mapping> read_mappings(ProcessId pid) {
    return parse_mappings(read_file(proc_path(pid, "maps")).value_or(""));
}

}  // namespace pycudadbg::core
