#include "core/build/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <cstdlib>
#include <set>

#include "core/build/project.hpp"
#include "core/util/rows.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr std::string_view build_format = "pycudadbg build 2";
// It has only the files that the compilers read, and the build scripts.
constexpr std::string_view first_build_format = "pycudadbg build 1";
constexpr std::string_view modules_prefix = "modules-";

std::optional<DebugBuild> load_build(const Path& folder, const char* name = "current") {
    auto rows = load_rows(folder / name, build_format);
    if (!rows) rows = load_rows(folder / name, first_build_format);
    if (!rows) return std::nullopt;
    DebugBuild build;
    for (Row& row : *rows) {
        if (auto input = Input::from_row(row)) build.inputs.push_back(std::move(*input));
        row.resize(3);
        if (row[0] == "python") build.python = row[1];
        if (row[0] == "project") build.project = row[1];
        if (row[0] == "modules") build.modules = folder / row[1];
        if (row[0] == "only") build.choices.only.push_back(row[1]);
        if (row[0] == "config-setting") build.choices.config_settings.push_back(row[1]);
        if (row[0] == "variable") build.choices.variables.push_back(row[1]);
        if (row[0] == "name") build.names.push_back(row[1]);
        if (row[0] == "watched") build.environment.emplace();
        if (row[0] == "environment" && build.environment) build.environment->emplace(row[1], row[2]);
    }
    return build;
}

void save_build(const Path& file, const DebugBuild& build) {
    Rows rows = {{"python", build.python}, {"project", build.project}, {"modules", build.modules.filename()}};
    for (const std::string& glob : build.choices.only) rows.push_back({"only", glob});
    for (const std::string& setting : build.choices.config_settings) rows.push_back({"config-setting", setting});
    for (const std::string& variable : build.choices.variables) rows.push_back({"variable", variable});
    for (const std::string& name : build.names) rows.push_back({"name", name});
    if (build.environment) {
        rows.push_back({"watched"});
        for (const auto& [name, digest] : *build.environment) rows.push_back({"environment", name, digest});
    }
    for (const Input& input : build.inputs) rows.push_back(input.as_row());
    save_rows(file, build_format, rows);
}

std::vector<std::string> changed_files(const DebugBuild& build, bool sources_only) {
    std::set<std::string> names;
    for (const Input& input : build.inputs) {
        const auto change = input.is_source || !sources_only ? change_of(input) : std::nullopt;
        if (change && (change->is_of_source || !sources_only))
            names.insert(relative_if_inside(change->file, build.project));
    }
    return {names.begin(), names.end()};
}

// A file system that has no locks grants them all.
std::optional<Descriptor> lock_file(const Path& file, int open_flags, int operation) {
    Descriptor descriptor(open(file.c_str(), open_flags | O_CLOEXEC, 0666));
    if (!descriptor && (open_flags & O_CREAT) != 0) throw FatalError(cannot_write(file));
    if (!descriptor || (flock(descriptor.get(), operation | LOCK_NB) != 0 && errno == EWOULDBLOCK)) return std::nullopt;
    return descriptor;
}

}  // namespace

std::optional<Finding> staleness_of(const DebugBuild& build, const Path& project) {
    const auto changed = changed_files(build, true);
    if (build.project == project && changed.empty()) return std::nullopt;
    return warning("module.stale",
                   fmt::format("the debug build of {} is out of date, so it is not used: {}", first_few(build.names),
                               build.project == project ? first_few(changed) + " changed"
                                                        : "it was made in " + build.project.string()),
                   "run `pycudadbg build`, or give `run` the option --build");
}

std::optional<std::string> reason_to_rebuild(const DebugBuild& build, const Path& project,
                                             const Environment& environment) {
    if (build.project != project) return "it was made in " + build.project.string();
    if (!build.environment) return "not all that it was made from is known";
    auto changed = changed_files(build, false);
    for (const std::string& name : changed_variables(*build.environment, digests_of(environment)))
        changed.push_back('$' + name);
    return changed.empty() ? std::nullopt : std::optional(first_few(changed) + " changed");
}

// `python` and `python3` of one environment share a build; two environments of one interpreter do not.
Store::Store(const Path& project, const Path& python)
    : project_(project),
      python_(python),
      folder_(
          resolved(project / state_folder_name) /
          ("build-" + digest_of(resolved(python.parent_path()).native() + resolved(python).native()).substr(0, 8))) {}

void create_state_folder(const Path& project) {
    const Path folder = project / state_folder_name;
    std::filesystem::create_directories(folder);
    if (!is_file(folder / ".gitignore")) replace_file(folder / ".gitignore", {"*\n"});
}

void Store::create() const {
    create_state_folder(project_);
    std::filesystem::create_directories(folder_);
}

std::optional<Descriptor> Store::try_lock() const { return lock_file(folder_ / "lock", O_RDWR | O_CREAT, LOCK_EX); }

Path Store::new_modules_folder() const {
    std::string name = folder_ / (std::string(modules_prefix) + "XXXXXX");
    if (mkdtemp(name.data()) == nullptr) throw FatalError(cannot_write(folder_));
    std::filesystem::permissions(name, std::filesystem::status(folder_).permissions());
    write_file(Path(name) / ".lock", {});
    return name;
}

void Store::publish(const DebugBuild& build) const {
    save_build(folder_ / "current", build);
    replace_link(current_modules(), build.modules.filename());
}

std::optional<DebugBuild> Store::take_last_attempt() const {
    auto build = load_build(folder_, "last-attempt");
    std::filesystem::remove(folder_ / "last-attempt");
    return build;
}

void Store::save_last_attempt(const DebugBuild& build) const { save_build(folder_ / "last-attempt", build); }

void Store::remove_unused_modules() const {
    const auto current = load_build(folder_);
    for (const Path& entry : list_folder(folder_)) {
        if (!entry.filename().native().starts_with(modules_prefix) || (current && entry == current->modules)) continue;
        const auto lock = lock_file(entry / ".lock", O_RDWR, LOCK_EX);
        if (lock || !is_file(entry / ".lock")) remove_quietly(entry);
    }
}

std::optional<Store::InUse> Store::use_current() const {
    // A newer build can replace it between the reading and the locking.
    for (int attempt = 0; attempt < 3; ++attempt) {
        auto build = load_build(folder_);
        if (!build) break;
        auto lock = lock_file(build->modules / ".lock", O_RDONLY, LOCK_SH);
        if (lock && is_file(build->modules / ".lock")) return InUse{std::move(*build), std::move(*lock)};
    }
    return std::nullopt;
}

std::optional<Finding> Store::build_of_another_interpreter() const {
    for (const Path& folder : list_folder(folder_.parent_path())) {
        const auto build = folder == folder_ ? std::nullopt : load_build(folder);
        if (!build) continue;
        return warning("module.other-interpreter",
                       fmt::format("the debug build is for {}, not {}, so it is not used", build->python.string(),
                                   python_.string()),
                       "make one for this interpreter with `pycudadbg build`, or choose that one with --python");
    }
    return std::nullopt;
}

}  // namespace pycudadbg::core
