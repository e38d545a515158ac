// What the files of a Python project mean to a build.
#pragma once

#include <vector>

#include "core/files.hpp"

namespace pycudadbg::core {

inline constexpr const char* state_folder_name = ".pycudadbg";

bool is_python_project(const Path& folder);

// The project around the folder, passing over one that has only a pyproject.toml for its linters.
Path project_to_build(const Path& folder);

// Whether it is one, and has something that a compiler would read.
bool may_have_extensions(const Path& folder);

// Whether a change to it can change a module although no compiler reads it, as with setup.py or a .pyx.
bool steers_build(const Path& file);

// Whether it may be the product of an earlier build, and may as well be a prebuilt input.
bool may_be_output(const Path& file, std::string_view content);

// The folder that a .git file names, as those of worktrees and submodules do. Empty for any other file.
Path git_folder_named_by(const Path& file);

// The project's repository, or else the project; and what its build files name outside that, as "../common".
std::vector<Path> folders_to_mirror(const Path& project);

enum class Mirroring {
    copy,
    link,       // Data, which is large and which a build does not write.
    leave_out,  // Environments, and what earlier builds made.
};

Mirroring mirroring_of(const Path& path);

}  // namespace pycudadbg::core
