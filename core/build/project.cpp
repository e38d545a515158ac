#include "core/build/project.hpp"

#include <algorithm>
#include <array>

#include "core/process/environment.hpp"
#include "core/stack/user_code.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr auto build_file_names =
    std::to_array<std::string_view>({"setup.py", "setup.cfg", "pyproject.toml", "CMakeLists.txt", "meson.build",
                                     "meson.options", "meson_options.txt", "Makefile"});

bool is_one_of(const Path& name, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name.native()) > 0;
}

bool holds_any(const Path& folder, std::initializer_list<std::string_view> names) {
    std::error_code ignored;
    return std::ranges::any_of(names,
                               [&](std::string_view name) { return std::filesystem::exists(folder / name, ignored); });
}

bool declares_build(const Path& folder) {
    return is_file(folder / "setup.py") || contains(read_file(folder / "pyproject.toml").value_or(""), "build-system");
}

bool is_made_by_tools(const Path& folder) {
    const std::string name = folder.filename();
    const bool is_setuptools_output =
        folder.parent_path().filename() == "build" &&
        (name == "lib" || name.starts_with("lib.") || name.starts_with("temp.") || name.starts_with("bdist."));
    const bool is_build_folder =
        holds_any(folder, {"CMakeCache.txt", "meson-private"}) && !holds_any(folder, {"CMakeLists.txt"});
    const bool is_capture = holds_any(folder, {"capture.json"}) && holds_any(folder, {"memory.bin"});
    return is_setuptools_output || is_build_folder || is_capture || name.ends_with(".egg-info") ||
           is_one_of(name, {state_folder_name, "pycudadbg-evidence", "__pycache__", "_skbuild", "CMakeFiles",
                            "node_modules", ".tox", ".nox"}) ||
           holds_any(folder, {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"});
}

bool is_binary(const Path& file) { return is_shared_library_name(file) || is_one_of(file.extension(), {".a", ".o"}); }

bool is_translated(const Path& file) {
    return is_compiled_source(file) || is_one_of(file.extension(), {".pyx", ".s", ".asm", ".f", ".F", ".f90", ".F90",
                                                                    ".f95", ".rs", ".go", ".zig", ".hip", ".ispc"});
}

bool is_code(const Path& file) { return is_source_of_build(file) || file.extension() == ".py"; }

bool holds_only_data(const Path& folder) {
    if (holds_any(folder, {"__init__.py", "CMakeLists.txt", "meson.build", "Makefile"})) return false;
    int files_to_see = 1000;
    std::error_code problem;
    std::filesystem::recursive_directory_iterator at(folder, std::filesystem::directory_options::skip_permission_denied,
                                                     problem);
    for (; !problem && at != end(at) && !is_code(at->path()); at.increment(problem)) {
        if (--files_to_see == 0) return true;
    }
    return false;
}

CopyAction copy_action_for_folder(const Path& folder) {
    // Builds ask git for their version, and that rewrites its index. So only its large parts are shared.
    if (contains(folder.native() + '/', ".git/")) {
        return is_one_of(folder.filename(), {"objects", "lfs"}) ? CopyAction::link : CopyAction::copy;
    }
    return holds_only_data(folder) ? CopyAction::link : CopyAction::copy;
}

bool is_left_out(const Path& file) {
    if (is_folder(file)) return is_made_by_tools(file);
    const std::string name = file.filename();
    // What CMake generates names the real folders, and would build there.
    const bool is_cmakes = is_one_of(name, {"CMakeCache.txt", "cmake_install.cmake", "Makefile", "build.ninja"}) &&
                           holds_any(file.parent_path(), {"CMakeFiles"});
    return is_cmakes || is_extension_name(file) || file.extension() == ".gch" || name.starts_with(".ninja_");
}

CopyAction copy_action_for_file(const Path& file) {
    constexpr std::uintmax_t largest_copy = 8U << 20U;
    std::error_code ignored;
    const bool is_data = !is_binary(file) && !is_code(file) && !contains(file.native(), ".git/");
    return is_data && std::filesystem::file_size(file, ignored) > largest_copy ? CopyAction::link : CopyAction::copy;
}

Path repository_around(const Path& project) {
    const Path home = Environment::current().get("HOME");
    for (Path at = project; at != at.root_path() && at != home; at = at.parent_path()) {
        if (at != project && copy_action_for(at) != CopyAction::copy) break;
        if (holds_any(at, {".git"})) return at;
    }
    return project;
}

// For "../../common/x.h", the folder "../../common".
std::vector<Path> neighbours_named_in(std::string_view text, const Path& project) {
    std::vector<Path> neighbours;
    for (auto at = text.find("../"); at != std::string_view::npos; at = text.find("../", at)) {
        Path folder = project;
        for (; text.substr(at).starts_with("../"); at += 3) folder = folder.parent_path();
        const auto name = text.substr(at, text.find_first_of("/\"' \t\r\n),;", at) - at);
        if (std::error_code ignored; !name.empty() && name != ".." && std::filesystem::exists(folder / name, ignored)) {
            neighbours.push_back(folder / name);
        }
    }
    return neighbours;
}

void find_packages(const Path& folder, int depth, int& entries_to_see, std::vector<Path>& packages) {
    std::error_code problem;
    for (std::filesystem::directory_iterator at(folder, problem), end; !problem && at != end && entries_to_see-- > 0;
         at.increment(problem)) {
        const Path& path = at->path();
        const bool is_anothers =
            is_one_of(path.filename(), {"third_party", "thirdparty", "third-party", "3rdparty", "vendor", "extern",
                                        "external", "examples", "test", "tests", "build"});
        std::error_code ignored;
        if (!at->is_directory(ignored) || is_anothers || path.filename().native().starts_with('.') ||
            is_made_by_tools(path))
            continue;
        if (declares_build(path)) {
            packages.push_back(path);
        } else if (depth > 1) {
            find_packages(path, depth - 1, entries_to_see, packages);
        }
    }
}

}  // namespace

Path project_to_build(const Path& folder) {
    Path nearest = find_project(folder);
    for (Path at = nearest; at.has_relative_path(); at = find_project(at.parent_path())) {
        if (declares_build(at)) return at;
        if (holds_any(at, {state_folder_name})) nearest = at;
        if (!is_python_project(at) || holds_any(at, {".git", state_folder_name})) break;
    }
    const bool is_projects = nearest.has_relative_path() && nearest != Environment::current().get("HOME");
    const auto packages = is_projects ? packages_under(nearest) : std::vector<Path>();
    return packages.size() == 1 ? packages.front() : nearest;
}

std::vector<Path> packages_under(const Path& folder) {
    constexpr int depth = 3;
    int entries_to_see = 5000;
    std::vector<Path> packages;
    find_packages(folder, depth, entries_to_see, packages);
    std::erase_if(packages, std::not_fn(may_have_extensions));
    std::ranges::sort(packages);
    return packages;
}

bool may_be_output(const Path& file, std::string_view content) {
    return is_binary(file) || content.starts_with("/* Generated by Cython");
}

Path git_folder_named_by(const Path& file) {
    constexpr std::string_view key = "gitdir: ";
    const std::string content = file.filename() == ".git" ? read_file(file).value_or("") : "";
    return content.starts_with(key) ? resolved(file.parent_path() / trim(std::string_view(content).substr(key.size())))
                                    : Path();
}

bool may_have_extensions(const Path& folder) {
    if (!declares_build(folder)) return false;
    bool has_source = false;
    for (const Path& root : folders_to_copy(folder)) {
        for_each_file_under(root, [&](const Path& file) { has_source = has_source || is_translated(file); });
    }
    return has_source;
}

bool is_source_of_build(const Path& file) {
    return is_translated(file) || std::ranges::count(build_file_names, file.filename().native()) > 0 ||
           is_one_of(file.extension(), {".pxd", ".pxi", ".cmake", ".mk", ".i"}) ||
           (file.extension() == ".in" && is_source_of_build(file.stem()));
}

bool brings_sources(const Path& path) {
    const auto is_new_source = [](const Path& file) {
        return is_source_of_build(file) && !file.filename().native().starts_with('.') &&
               !may_be_output(file, read_file(file).value_or("")) && !is_in_output_folder(file);
    };
    if (!is_folder(path)) return is_new_source(path);
    bool has_source = false;
    if (is_one_of(path.filename(), {"build", "test", "tests"}) || copy_action_for(path) != CopyAction::copy)
        return false;
    for_each_file_under(
        path, [&](const Path& file) { has_source = has_source || (is_translated(file) && is_new_source(file)); });
    return has_source;
}

bool is_in_output_folder(const Path& path) {
    for (Path at = path; at.has_relative_path(); at = at.parent_path()) {
        if (is_left_out(at)) return true;
        if (is_file(at / "setup.py") || holds_any(at, {".git", state_folder_name})) break;
    }
    return false;
}

bool is_download_or_own_cache(const Path& folder) {
    const std::string name = folder.filename();
    const bool is_fetched_by_cmake =
        folder.parent_path().filename() == "_deps" && (name.ends_with("-src") || name.ends_with("-subbuild"));
    return is_fetched_by_cmake || name == "packagecache" || holds_any(folder, {".rustc_info.json"});
}

std::vector<Path> folders_to_copy(const Path& project) {
    std::vector<Path> roots = {repository_around(project)};
    for (Path at = git_folder_named_by(roots.front() / ".git"); at.has_relative_path(); at = at.parent_path()) {
        if (!is_folder(at / "objects") || contains(at.parent_path().native() + '/', ".git/")) continue;
        roots.push_back(at);
        break;
    }
    for (const auto name : build_file_names) {
        for (const Path& neighbour : neighbours_named_in(read_file(project / name).value_or(""), project)) {
            const auto overlaps = [&](const Path& root) {
                return root == neighbour || is_inside(neighbour, root) || is_inside(root, neighbour);
            };
            if (std::ranges::none_of(roots, overlaps) && copy_action_for(neighbour) == CopyAction::copy)
                roots.push_back(neighbour);
        }
    }
    return roots;
}

CopyAction copy_action_for(const Path& path) {
    if (is_left_out(path)) return CopyAction::leave_out;
    return is_folder(path) ? copy_action_for_folder(path) : copy_action_for_file(path);
}

}  // namespace pycudadbg::core
