#include "core/build/project.hpp"

#include <algorithm>
#include <array>

#include "core/process/environment.hpp"
#include "core/stack/user_code.hpp"
#include "core/text.hpp"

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
    return is_setuptools_output || is_build_folder || name.ends_with(".egg-info") ||
           is_one_of(name,
                     {state_folder_name, "__pycache__", "_skbuild", "CMakeFiles", "node_modules", ".tox", ".nox"}) ||
           holds_any(folder, {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"});
}

bool is_binary(const Path& file) { return is_shared_library_name(file) || is_one_of(file.extension(), {".a", ".o"}); }

bool is_code(const Path& file) { return is_compiled_source(file) || steers_build(file) || file.extension() == ".py"; }

bool holds_only_data(const Path& folder) {
    int files_to_see = 1000;
    std::error_code problem;
    std::filesystem::recursive_directory_iterator at(folder, std::filesystem::directory_options::skip_permission_denied,
                                                     problem);
    for (; !problem && at != end(at) && !is_code(at->path()); at.increment(problem)) {
        if (--files_to_see == 0) return true;
    }
    return false;
}

Mirroring mirroring_of_folder(const Path& folder) {
    if (is_made_by_tools(folder)) return Mirroring::leave_out;
    // Builds ask git for their version, and that rewrites its index. So only its large parts are shared.
    if (contains(folder.native() + '/', ".git/")) {
        return is_one_of(folder.filename(), {"objects", "lfs"}) ? Mirroring::link : Mirroring::copy;
    }
    return holds_only_data(folder) ? Mirroring::link : Mirroring::copy;
}

Mirroring mirroring_of_file(const Path& file) {
    constexpr std::uintmax_t largest_copy = 8U << 20U;
    const std::string name = file.filename();
    // What CMake generates names the real folders, and would build there.
    const bool is_cmakes = is_one_of(name, {"CMakeCache.txt", "cmake_install.cmake", "Makefile", "build.ninja"}) &&
                           holds_any(file.parent_path(), {"CMakeFiles"});
    if (is_cmakes || is_extension_name(file) || file.extension() == ".gch" || name.starts_with(".ninja_"))
        return Mirroring::leave_out;
    // A binary may be overwritten, which through a link would reach the user's.
    std::error_code ignored;
    const bool is_data = !is_binary(file) && !is_code(file) && !contains(file.native(), ".git/");
    return is_data && std::filesystem::file_size(file, ignored) > largest_copy ? Mirroring::link : Mirroring::copy;
}

Path repository_around(const Path& project) {
    const Path home = Environment::current().get("HOME");
    for (Path at = project; at != at.root_path() && at != home; at = at.parent_path()) {
        if (at != project && mirroring_of(at) != Mirroring::copy) break;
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

}  // namespace

bool is_python_project(const Path& folder) {
    return is_file(folder / "setup.py") || is_file(folder / "pyproject.toml");
}

Path project_to_build(const Path& folder) {
    Path nearest = find_project(folder);
    for (Path at = nearest; at.has_relative_path(); at = find_project(at.parent_path())) {
        if (declares_build(at) || holds_any(at, {state_folder_name})) return at;
        if (!is_python_project(at) || holds_any(at, {".git"})) break;
    }
    return nearest;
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
    for (const Path& root : folders_to_mirror(folder)) {
        for_each_file_under(root, [&](const Path& file) {
            has_source = has_source || is_compiled_source(file) || file.extension() == ".pyx";
        });
    }
    return has_source;
}

bool steers_build(const Path& file) {
    return std::ranges::count(build_file_names, file.filename().native()) > 0 ||
           is_one_of(file.extension(),
                     {".pyx", ".pxd", ".pxi", ".cmake", ".mk", ".i", ".s", ".asm", ".f", ".f90", ".rs"}) ||
           (file.extension() == ".in" && (is_compiled_source(file.stem()) || steers_build(file.stem())));
}

std::vector<Path> folders_to_mirror(const Path& project) {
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
            if (std::ranges::none_of(roots, overlaps) && mirroring_of(neighbour) == Mirroring::copy)
                roots.push_back(neighbour);
        }
    }
    return roots;
}

Mirroring mirroring_of(const Path& path) {
    return is_folder(path) ? mirroring_of_folder(path) : mirroring_of_file(path);
}

}  // namespace pycudadbg::core
