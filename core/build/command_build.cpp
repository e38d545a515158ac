#include "core/build/command_build.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/build/shims.hpp"
#include "core/process/cleanup_process.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Kind = JournalEntry::Kind;
using Time = std::filesystem::file_time_type;

// pip builds in a temporary folder, and then copies the library into the project or an environment.
std::set<Path> copies_made_since(Time start, const std::set<Path>& names, const Command& command) {
    std::set<Path> places = {command.folder};
    for (const Path& prefix :
         {command.program.parent_path().parent_path(), Path(command.environment.get("VIRTUAL_ENV")),
          Path(command.environment.get("CONDA_PREFIX"))}) {
        for (const Path& entry : list_folder(prefix / "lib")) places.insert(resolved(entry / "site-packages"));
    }
    std::set<Path> copies;
    for (const Path& place : places) {
        for_each_file_under(place, [&](const Path& file) {
            std::error_code ignored;
            if (names.contains(file.filename()) && std::filesystem::last_write_time(file, ignored) >= start)
                copies.insert(file);
        });
    }
    return copies;
}

std::set<Path> libraries_made(Shims& shims, Time start, const Command& command) {
    std::set<Path> libraries;
    std::set<Path> names;
    for (const JournalEntry& entry : shims.entries(Kind::linked)) {
        if (!is_shared_library_name(entry.output)) continue;
        names.insert(entry.output.filename());
        if (is_file(entry.output)) libraries.insert(resolved(entry.output));
    }
    if (!names.empty()) libraries.merge(copies_made_since(start, names, command));
    return libraries;
}

// The folders that a user would clean: those directly under the current one, or else the files' own.
std::set<std::string> folders_holding(const std::set<Path>& files, const Shims& shims) {
    std::set<std::string> folders;
    for (const Path& file : files) {
        const Path name = shims.name_of(file);
        folders.insert((name.is_absolute() ? name.parent_path() : name.has_parent_path() ? *name.begin() : ".") / "");
    }
    return folders;
}

Finding nothing_compiled() {
    return warning(
        "build.nothing-compiled",
        "the command compiled nothing, so no debug build was made: its objects are up to date, or it emptied its "
        "compiler's environment",
        "clean first (`make clean`, `cmake --build DIR --target clean`, `rm -r build`, or for pip "
        "`--no-cache-dir --force-reinstall`), and run it again");
}

void report_outcome(Shims& shims, Time start, const Command& command, bool has_succeeded,
                    const BuildListener& listener) {
    std::vector<Path> sources;
    std::set<Path> debug_files;
    for (const Kind kind : {Kind::debug, Kind::left_out, Kind::refused}) {
        for (const JournalEntry& entry : shims.entries(kind)) {
            if (!entry.source.empty()) sources.push_back(entry.source);
            if (kind == Kind::debug && is_file(entry.output)) debug_files.insert(resolved(entry.output));
            if (kind == Kind::refused)
                listener(shims.refusal(entry.source.empty() ? entry.output : entry.source, entry.text));
        }
    }
    if (has_succeeded && sources.empty()) listener(nothing_compiled());
    if (has_succeeded && !sources.empty()) shims.report_unmatched_globs(sources, listener);

    ModuleTable table;
    for (const Path& path : libraries_made(shims, start, command)) {
        const auto file = ElfFile::open(path);
        if (!file) continue;
        table.modules.push_back(inspect_module(shims.name_of(path), file));
        if (!shims.entries(Kind::debug).empty()) debug_files.insert(path);
    }
    if (!table.modules.empty()) listener(table);
    if (debug_files.empty()) return;
    listener(debug_objects_left("debug objects are now in " + join(folders_holding(debug_files, shims), ", ")));
}

}  // namespace

ExitStatus build_with_command(Command command, const std::vector<std::string>& only, bool stdout_to_stderr,
                              const BuildListener& listener) {
    PrivateFolder folder;
    EventLoop loop;
    const CleanupProcess cleanup(loop, {.clean_up = [&] { folder.remove(); }, .on_suspend_key = [] {}});
    Shims shims(folder, {.only = only, .project = command.folder});
    shims.inject_into(command.environment);

    // Files are stamped by a coarser clock.
    const Time start = Time::clock::now() - std::chrono::seconds(1);
    std::map<int, int> streams;
    if (stdout_to_stderr) streams[STDOUT_FILENO] = STDERR_FILENO;
    const ExitStatus status = run_in_foreground(command, streams);
    report_outcome(shims, start, command, status.code == 0, listener);
    return status;
}

}  // namespace pycudadbg::core
