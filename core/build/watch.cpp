#include "core/build/watch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <unordered_set>

#include "core/build/cython_lines.hpp"
#include "core/build/fingerprint.hpp"
#include "core/build/line_marks.hpp"
#include "core/build/paths.hpp"
#include "core/build/source_copy.hpp"
#include "core/process/proc.hpp"
#include "core/ptrace/file_call_tracer.hpp"
#include "core/util/rows.hpp"
#include "core/util/text.hpp"
#include "runtime/shared/build_tools.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view watch_format = "watch settings 1";
constexpr auto access_names = std::to_array<std::string_view>({"look", "read", "write", "refused"});
constexpr auto actor_names = std::to_array<std::string_view>({"backend", "compiler", "git", "tool"});

struct WatchedProgram {
    Access::Actor actor = Access::Actor::other_tool;
    bool is_noted = true;
    bool preprocesses = false;
};

WatchedProgram identify_program(OsThreadId thread) {
    using build_tools::Tool;
    const ProcessId pid{number(thread)};
    const std::string name = link_target(proc_path(pid, "exe")).filename();
    const Tool tool = build_tools::tool_named(name);
    // What a cache reads says nothing of the result, and the compiler behind it is seen.
    if (name == build_tools::shim_name || tool == Tool::ccache || name == "sccache") return {.is_noted = false};
    if (name == "git") return {Access::Actor::git};
    if (name.starts_with("cc1") || (tool == Tool::gcc && contains(name, "clang")))
        return {.actor = Access::Actor::compiler, .preprocesses = true};
    if (tool == Tool::linker || name == "collect2") return {};
    if (environment_of(pid).has(build_tools::compiling_variable)) return {Access::Actor::compiler};
    const std::string words = read_file(proc_path(pid, "cmdline")).value_or("");
    if (contains(words, "/call_backend.py") || contains(words, "/make_wheel.py")) return {Access::Actor::backend};
    return {};
}

// The length of the longest of the folders that is or holds the path, or 0.
std::size_t closest_holder(const std::vector<Path>& folders, const Path& path) {
    std::size_t longest = 0;
    for (const Path& folder : folders) {
        if (is_at_or_inside(path, folder)) longest = std::max(longest, folder.native().size());
    }
    return longest;
}

class BuildWatch final : public FileCallListener {
public:
    explicit BuildWatch(const Path& folder)
        : settings_(WatchSettings::load_from(folder)),
          scratch_(folder.parent_path()),
          marked_sources_(folder / "marked"),
          accesses_(checked(open(accesses_file_in(folder).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), "open")) {
        std::filesystem::create_directories(marked_sources_);
    }

    Verdict on_use(OsThreadId thread, const FileUse& use) override {
        const auto [known, is_new] = programs_.try_emplace(thread);
        if (is_new) known->second = identify_program(thread);
        const WatchedProgram& program = known->second;
        if (use.writes()) return on_write(program, use);
        if (program.is_noted)
            note(use.kind == FileUse::Kind::look ? Access::Kind::look : Access::Kind::read, program, use.path);
        return {.substitute = program.preprocesses ? linked_debug_file_of(use.path) : Path()};
    }

    void forget(OsThreadId thread) override { programs_.erase(thread); }

private:
    Verdict on_write(const WatchedProgram& program, const FileUse& use) {
        namespace fs = std::filesystem;
        const Path target = use.follows_link ? followed(use.path) : entry_named_by(use.path);
        std::error_code ignored;
        const fs::file_status status = fs::symlink_status(target, ignored);
        const bool fails_anyway =
            exists(status) ? use.kind == FileUse::Kind::create : use.kind == FileUse::Kind::remove;
        if (fails_anyway || (use.follows_link && is_other(status))) return {};  // A device or a pipe holds nothing.
        if (is_users(use.path, target)) {
            note(Access::Kind::refused_write, program, target);
            return {.error = EROFS};
        }
        if (use.kind == FileUse::Kind::change && is_regular_file(status) && program.is_noted)
            note(Access::Kind::read, program, target);
        note(Access::Kind::write, program, target);
        return {};
    }

    [[nodiscard]] bool is_users(const Path& spelled, const Path& target) const {
        if (is_inside(target, settings_.source_copy)) return false;
        if (closest_holder(settings_.guarded, target) > closest_holder(settings_.writable, target)) return true;
        // Through one of the user's own links, to wherever that leads.
        const Path copy = spelled.lexically_normal();
        return is_inside(copy, settings_.source_copy) && followed(original_in(settings_.source_copy, copy)) == target;
    }

    void note(Access::Kind kind, const WatchedProgram& program, const Path& path) {
        if (is_inside(path, scratch_)) return;
        Row row = {std::string(access_names.at(static_cast<std::size_t>(kind))),
                   std::string(actor_names.at(static_cast<std::size_t>(program.actor))), path};
        const bool is_counted = kind == Access::Kind::read && program.actor != Access::Actor::compiler &&
                                is_inside(path, settings_.source_copy);
        if (!is_counted && !noted_.insert(row[0] + row[1] + row[2]).second) return;
        row.push_back(stamp_of(path));
        // Without its inputs the build could later pass for fresh.
        if (!write_all(accesses_.get(), encode_row(row))) throw FatalError(cannot_write(scratch_));
    }

    // Empty if the compiler is to have the file as it is.
    Path linked_debug_file_of(const Path& spelled) {
        if (!is_inside(spelled, settings_.source_copy.parent_path()) || !is_compiled_source(spelled) ||
            !is_file(spelled))
            return {};
        const Path copy = resolved(spelled);
        const std::string version = copy.native() + stamp_of(copy);
        const auto [twin, is_new] = debug_files_.try_emplace(version);
        if (const auto marked = is_new ? with_marks(copy) : std::nullopt) {
            twin->second = marked_sources_ / digest_of(version);
            write_file(twin->second, {*marked});
            // clang checks a precompiled header by it.
            std::filesystem::last_write_time(twin->second, std::filesystem::last_write_time(copy));
        }
        return twin->second;
    }

    [[nodiscard]] std::optional<std::string> with_marks(const Path& copy) const {
        const Path original = original_in(settings_.source_copy, copy);
        const bool is_users = stands_for(copy, original);
        const std::string content = read_file(copy).value_or("");
        const auto find = [&](const Path& name) { return find_cython_source(name, copy); };
        if (auto marked = with_cython_lines(is_users ? original : copy, content, find)) return marked;
        return is_users ? std::optional(with_line_mark(original, content)) : std::nullopt;
    }

    // Cython names it from the folder that it ran in, or from the package's.
    [[nodiscard]] Path find_cython_source(const Path& name, const Path& generated) const {
        const auto users = [this](const Path& file) {
            const Path original = original_in(settings_.source_copy, resolved(file));
            return is_inside(resolved(file), settings_.source_copy) && is_file(original) ? original : Path();
        };
        if (!is_cython_source(name)) return {};
        for (Path folder = generated.parent_path(); folder != folder.root_path(); folder = folder.parent_path()) {
            if (Path original = users(folder / name); !original.empty()) return original;
        }
        std::vector<Path> namesakes;
        std::error_code ignored;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(settings_.source_copy, ignored)) {
            if (has_tail(entry.path(), name) && !users(entry.path()).empty()) namesakes.push_back(users(entry.path()));
        }
        return namesakes.size() == 1 ? namesakes.front() : Path();
    }

    WatchSettings settings_;
    Path scratch_;  // The launcher's own, which holds the shim.
    Path marked_sources_;
    Descriptor accesses_;
    std::map<OsThreadId, WatchedProgram> programs_;
    std::unordered_set<std::string> noted_;
    std::map<std::string, Path> debug_files_;
};

}  // namespace

void WatchSettings::save_in(const Path& folder) const {
    Rows rows = {{"mirror", source_copy}};
    for (const Path& path : guarded) rows.push_back({"guarded", path});
    for (const Path& path : writable) rows.push_back({"writable", path});
    save_rows(folder / "watch", watch_format, rows);
    write_file(accesses_file_in(folder), {});
}

WatchSettings WatchSettings::load_from(const Path& folder) {
    WatchSettings settings;
    const Rows rows = load_rows(folder / "watch", watch_format).value();
    for (const Row& row : rows) {
        if (row.front() == "mirror") settings.source_copy = row.back();
        if (row.front() == "guarded") settings.guarded.emplace_back(row.back());
        if (row.front() == "writable") settings.writable.emplace_back(row.back());
    }
    return settings;
}

int run_under_watch(const Path& folder, const std::vector<std::string>& command) {
    try {
        BuildWatch watch(folder);
        const auto status = trace_file_calls(
            [&] {
                become(command.front(), {command.begin() + 1, command.end()});
            },
            watch);
        return status.value().code;
    } catch (const std::exception& problem) {
        write_all(STDERR_FILENO, fmt::format("pycudadbg: error: {}\n", problem.what()));
        return EXIT_FAILURE;
    }
}

std::vector<Access> load_accesses(const Path& folder) {
    std::vector<Access> accesses;
    std::ifstream file(accesses_file_in(folder));
    for (std::string line; std::getline(file, line);) {
        Row row = std::move(decode_rows(line + '\n').at(0));
        const auto* kind = std::ranges::find(access_names, row.front());
        if (row.size() != 4 || kind == access_names.end()) continue;
        const auto* actor = std::ranges::find(actor_names, row[1]);
        accesses.push_back({Access::Kind(kind - access_names.begin()), Access::Actor(actor - actor_names.begin()),
                            std::move(row[2]), std::move(row[3])});
    }
    return accesses;
}

}  // namespace pycudadbg::core
