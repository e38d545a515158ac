// The watch stands between a build and the file system. It keeps the build's writes from the user's files, gives
// compilers their line marks, and notes what the build's result may depend on.
#pragma once

#include <string>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

struct WatchSettings {
    Path source_copy;
    std::vector<Path> guarded{};   // The user's files and folders.
    std::vector<Path> writable{};  // Folders within those, such as our own.

    void save_in(const Path& folder) const;
    static WatchSettings load_from(const Path& folder);
};

struct Access {
    enum class Kind { look, read, write, refused_write };
    enum class Actor {
        backend,  // The Python that runs setup.py or the build backend.
        compiler,
        git,
        other_tool,
    };

    Kind kind = Kind::look;
    Actor actor = Actor::other_tool;
    Path path;            // For a write it has no link in it; for the rest it is as it was spelled.
    std::string stamp{};  // As the file was just before.
};

// Runs the command under the settings in `folder`, and returns its exit status.
int run_under_watch(const Path& folder, const std::vector<std::string>& command);

// The file in that folder which the accesses are added to. call_backend.py adds to it too.
inline Path accesses_file_in(const Path& folder) { return folder / "accesses"; }

// In order. Repeats are left out, but for reads within the source copy.
std::vector<Access> load_accesses(const Path& folder);

}  // namespace pycudadbg::core
