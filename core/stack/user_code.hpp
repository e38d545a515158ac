#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/binary/debug_target.hpp"
#include "core/binary/library.hpp"
#include "core/python/target.hpp"
#include "core/stack/stack.hpp"

namespace pycudadbg::core {

bool is_python_project(const Path& folder);

// The nearest folder, from `folder` up, that has a pyproject.toml, a setup.py or .git; else `folder`.
// With a `root`, both are paths as a process in another mount namespace knows them.
Path find_project(const Path& folder, const Path& root = {});

// Tells the user's code from glue: the interpreter, binding layers, toolkits and other packages.
class UserCode {
public:
    UserCode(Path project, std::vector<std::string> globs) : project_(std::move(project)), globs_(std::move(globs)) {}

    [[nodiscard]] const Path& project() const { return project_; }

    // The script, or a file that holds a breakpoint, is the user's wherever it is.
    void claim(const Path& tail) { claimed_[tail.filename()].insert(tail); }
    [[nodiscard]] bool claims(const Path& tail) const;
    [[nodiscard]] std::vector<Path> claimed() const;

    [[nodiscard]] bool owns(const Library& library) const;
    [[nodiscard]] bool owns_source(const Path& file) const;
    [[nodiscard]] bool owns_source_in_library(const Path& file) const;  // Of one that it owns.
    [[nodiscard]] bool owns_python(const Path& file, const Libraries& libraries) const;
    [[nodiscard]] static bool is_interpreter(const Library& library);  // Or one of its own modules.

    // The project's source files that end in `tail`, or all of them.
    [[nodiscard]] std::vector<Path> sources(const Path& tail = {}) const;

    // Sets `user` on each frame, and gives Cython's the names that the user wrote.
    void mark(Stack& stack, const Libraries& libraries) const;
    void mark(Stack& stack) const;  // Where the libraries are not known.
    [[nodiscard]] Stack marked(Stack stack) const;

private:
    [[nodiscard]] const std::set<Path>& claimed_namesakes_of(const Path& file) const;
    [[nodiscard]] bool is_named(const Path& file) const;
    [[nodiscard]] bool is_in_project(const Path& file) const;
    [[nodiscard]] bool was_installed_from_here(const Path& file) const;
    [[nodiscard]] bool owns_compiled(const Frame& frame) const;

    Path project_;
    std::vector<std::string> globs_;
    std::map<std::string, std::set<Path>> claimed_;  // By name.
    mutable std::map<std::string, bool> is_in_project_;
    mutable std::map<Path, std::set<Path>> local_installs_;  // By site-packages folder.
};

UserCode user_code_for(const Target& target, const Path& folder, std::vector<std::string> globs);

// For a running process, whose project is that around its folder.
UserCode user_code_of(ProcessId pid, std::vector<std::string> globs);

// For a dead one, the project is that around its outermost Python file, or else around our folder.
UserCode user_code_of(const DebugTarget& dead, std::vector<std::string> globs);

}  // namespace pycudadbg::core
