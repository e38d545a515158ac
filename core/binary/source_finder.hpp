#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// Finds a source that is not where its debug info says: the path is relative, as after -ffile-prefix-map, or the build
// was made in a copy of the project. A file with the same name is taken only if its text agrees with the debug info.
class SourceFinder {
public:
    // With a `root`, all paths are as a process in another mount namespace knows them.
    SourceFinder(Path project, Path root) : project_(std::move(project)), root_(std::move(root)) {}

    // That the debug info has this name declared on this line of the source.
    struct Landmark {
        std::string name;
        int line = 0;
    };
    using Landmarks = std::function<std::vector<Landmark>()>;

    // The recorded path, if that is right or there is no better.
    Path find(const Path& recorded, const Path& library, const Landmarks& landmarks);

private:
    const std::vector<Path>& namesakes_in_project(const Path& recorded);

    Path project_;
    Path root_;
    std::optional<std::map<std::string, std::vector<Path>>> by_name_;
};

// Without . and .., even if a folder before a .. is gone or is a link.
Path normal_source_path(const Path& recorded);

// The files that a relative path may mean, from the library's folder and from each above it. The nearest is first.
std::vector<Path> sources_around(const Path& library, const Path& recorded, const Path& root = {});

}  // namespace pycudadbg::core
