#include "core/process/proc.hpp"

#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

// What follows the command name, which may itself hold spaces and brackets.
std::string stat_fields(const Path& stat) {
    const std::string content = read_file(stat).value_or("");
    const auto name_end = content.rfind(") ");
    return name_end == std::string::npos ? std::string() : content.substr(name_end + 2);
}

std::uint64_t hex(std::string_view text) { return parse_number<std::uint64_t>(text, 16).value_or(0); }

}  // namespace

Path proc_path(ProcessId pid, std::string_view entry) { return Path("/proc") / std::to_string(number(pid)) / entry; }

std::string status_field(ProcessId pid, std::string_view name) {
    const std::string status = read_file(proc_path(pid, "status")).value_or("");
    for (const auto line : split(status, '\n')) {
        const auto colon = line.find(':');
        if (line.substr(0, colon) == name) return std::string(trim(line.substr(colon + 1)));
    }
    return {};
}

std::string thread_states(ProcessId pid) {
    std::string states;
    for (const Path& thread : list_folder(proc_path(pid, "task"))) {
        states += stat_fields(thread / "stat").substr(0, 1);
    }
    return states;
}

bool is_held_by_debugger(ProcessId pid) {
    const std::string states = thread_states(pid);
    return contains(states, "t") && states.find_first_not_of("tZ") == std::string::npos;
}

std::uint64_t processor_ticks(ProcessId pid) {
    constexpr std::size_t user_time = 11;
    constexpr std::size_t system_time = 12;
    const std::string stat = stat_fields(proc_path(pid, "stat"));
    const auto fields = split(stat, ' ');
    if (fields.size() <= system_time) return 0;
    return parse_number<std::uint64_t>(fields[user_time]).value_or(0) +
           parse_number<std::uint64_t>(fields[system_time]).value_or(0);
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
                            .executable = contains(columns[1], "x"),
                            .file_offset = hex(columns[2]),
                            .name = replace_all(std::string(line), "\\012", "\n")});
    }
    return mappings;
}

std::vector<Mapping> read_mappings(ProcessId pid) {
    return parse_mappings(read_file(proc_path(pid, "maps")).value_or(""));
}

}  // namespace pycudadbg::core
