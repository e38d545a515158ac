// What the files of a Python project mean to a build.
#pragma once

#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

inline constexpr const char* state_folder_name = ".pycudadbg";

// The project around the folder, passing over one that has only a pyproject.toml for its linters. If there is
// none, the one package with extensions that is in a subfolder.
Path project_to_build(const Path& folder);

// Those near its top that declare a build and may have extensions, but for examples and vendored code.
std::vector<Path> packages_under(const Path& folder);

// Whether it is one, and has something that a compiler would read.
bool may_have_extensions(const Path& folder);

// By its name: code for some compiler, or a build script.
bool is_source_of_build(const Path& file);

// Whether it is such a file, or a folder that holds one, and is not what a build has made.
bool brings_sources(const Path& path);

// Whether it is, or is in, something that a copy of the project leaves out.
bool is_in_output_folder(const Path& path);

// What a build fetches, or keeps up to date by a reliable account of its own, as cargo does.
bool is_download_or_own_cache(const Path& folder);

// Whether it may be the product of an earlier build, and may as well be a prebuilt input.
bool may_be_output(const Path& file, std::string_view content);

// The folder that a .git file names, as those of worktrees and submodules do. Empty for any other file.
Path git_folder_named_by(const Path& file);

// The project's repository, or else the project; and what its build files name outside that, as "../common".
std::vector<Path> folders_to_copy(const Path& project);

enum class CopyAction {
    copy,
    link,       // Data, which is large and which a build seldom writes.
    leave_out,  // Environments, and what earlier builds made.
};

CopyAction copy_action_for(const Path& path);

}  // namespace pycudadbg::core
