#include "gdb/symbols/read_ahead.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "core/process/proc.hpp"
#include "core/util/bytes.hpp"

namespace pycudadbg::gdb {
namespace {

// Less is read in a moment. All of more would take too much memory, for a step that may never be made.
constexpr std::uintmax_t least_debug_info = 256U << 10U;
constexpr std::uintmax_t most_debug_info_for_steps = 32U << 20U;
// The program waits meanwhile, and its folder may hold a data set.
constexpr std::size_t most_entries_searched = 2'000;

// The nearest first, as a build folder has a copy of what was built in place.
std::vector<core::Path> large_libraries_under(const core::Path& root) {
    std::vector<core::Path> libraries;
    std::size_t entries = 0;
    for (std::deque<core::Path> folders{root}; !folders.empty(); folders.pop_front()) {
        std::error_code problem;
        for (std::filesystem::directory_iterator entry(folders.front(), problem); entry != end(entry);
             entry.increment(problem)) {
            const core::Path& path = entry->path();
            if (++entries > most_entries_searched) return libraries;
            if (path.filename().native().starts_with('.') || path.filename() == "site-packages") continue;
            if (entry->is_directory(problem)) folders.push_back(path);
            if (core::is_shared_library_name(path) && entry->file_size(problem) > least_debug_info)
                libraries.push_back(path);
        }
    }
    return libraries;
}

// The debug build's come first, as they stand in for others of their names.
std::vector<core::Path> candidates_for(core::ProcessId pid, const core::Path& project) {
    auto libraries = large_libraries_under(core::environment_of(pid).get(protocol::modules_variable));
    std::ranges::move(large_libraries_under(project), std::back_inserter(libraries));
    if (const core::Path folder = core::link_target(core::proc_path(pid, "cwd")); folder != project)
        std::ranges::move(large_libraries_under(folder), std::back_inserter(libraries));
    return libraries;
}

std::uint64_t size_in_memory(const core::ElfFile& file) {
    std::uint64_t end = 0;
    for (const Elf64_Phdr& segment : file.load_segments()) end = std::max(end, segment.p_vaddr + segment.p_memsz);
    return (end + processor::page_size - 1) / processor::page_size * processor::page_size;
}

bool is_same_file(const core::ElfFile& one, const core::ElfFile& other) {
    std::error_code missing;
    return one.is_on_disk() && other.is_on_disk() && std::filesystem::equivalent(one.path(), other.path(), missing);
}

}  // namespace

std::vector<Location> ReadAhead::locations_in(const core::Library& library) const {
    std::vector<Location> locations;
    for (const auto& [number, breakpoint] : breakpoints_.all()) {
        if (breakpoint.enabled && may_hold(library, breakpoint.location, user_code_))
            locations.push_back(breakpoint.location);
    }
    return locations;
}

void ReadAhead::choose(const core::RuntimeReport& offer, const core::Libraries& loaded) {
    if (breakpoints_.all().empty()) return;
    const bool may_step_in = std::ranges::any_of(
        breakpoints_.all(), [](const auto& entry) { return is_python_file(entry.second.location.file); });
    for (const core::Path& path : candidates_for(offer.pid, user_code_.project())) {
        const auto file = core::ElfFile::open(path);
        const std::size_t size = file ? file->section(".debug_info").bytes.size() : 0;
        const auto is_it = [&](const core::LibraryPointer& library) {
            return library->path().filename() == path.filename();
        };
        if (size < least_debug_info || std::ranges::any_of(loaded.loaded(), is_it)) continue;
        const bool has_breakpoint = !locations_in(core::Library(file, 0, debug_files_)).empty();
        if (has_breakpoint || (!expected_ && may_step_in && size <= most_debug_info_for_steps)) expected_ = file;
        if (has_breakpoint) break;
    }
    if (!expected_) return;
    protocol::ExpectedLibrary answer{.size = size_in_memory(*expected_)};
    expected_->path().native().copy(answer.path.data(), answer.path.size() - 1);
    offer.answer(std::vector{std::string(core::bytes_of(answer))});
}

std::vector<std::string> ReadAhead::commands_for(core::Address place, const core::DebuggerProgram& debugger,
                                                 core::PrivateFolder& folder) {
    if (!expected_) return {};
    library_ = std::make_shared<const core::Library>(expected_, place.value, debug_files_);
    file_ = debug_info_to_read(*library_, debugger, folder);
    if (!file_) return {};
    // The debugger reads a file of the library in full only when it first looks into that.
    std::set<std::string> looks;
    for (const Location& location : locations_in(*library_)) {
        const std::string name = location.file.empty() ? location.function : location.file.filename().string();
        if (core::PrivateFolder::is_plain(name))
            looks.insert(fmt::format("info line {}{}", name, location.file.empty() ? "" : ":1"));
    }
    if (!is_for_breakpoint()) looks.insert("maintenance expand-symtabs");
    std::vector commands{file_->command};
    commands.insert(commands.end(), looks.begin(), looks.end());
    return commands;
}

core::LibraryPointer ReadAhead::find_in(const core::Libraries& loaded) const {
    const auto found = library_ && file_ ? loaded.at(library_->range().begin) : nullptr;
    return found && found->load_bias() == library_->load_bias() && is_same_file(found->file(), library_->file())
               ? found
               : nullptr;
}

}  // namespace pycudadbg::gdb
