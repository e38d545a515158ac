// What a build's result depends on.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/build/fingerprint.hpp"
#include "core/process/environment.hpp"
#include "core/util/rows.hpp"

namespace pycudadbg::core {

// How much must be done again.
enum class Redo {
    build,      // The build system and the shims know what follows from the change.
    scripts,    // All that the build has configured and generated is thrown away. Objects are reused.
    compiling,  // The same, and objects too.
};

struct Input {
    enum class Aspect {
        content,
        presence,      // `seen.stamp` is "file", "folder" or empty.
        names,         // Of a folder. They are in `seen.digest`, with a slash after each.
        source_names,  // The same, where only sources matter.
    };

    Aspect aspect = Aspect::content;
    Fingerprint seen;
    Redo redo = Redo::build;
    // Then a change keeps `run` from using the build. The rest, such as tools, only make `--build` build again.
    bool is_source = true;
    // For a folder, the names that the build adds to its copy. A release build adds them to the user's.
    std::string generated{};

    [[nodiscard]] Row as_row() const;
    static std::optional<Input> from_row(const Row& row);
};

struct Change {
    Path file;
    bool is_of_source = true;
};

std::optional<Change> change_of(const Input& input);

std::string presence_of(const Path& path);
std::string names_of(const std::vector<Path>& entries);

// By name. Values are not kept, as some are secrets.
using VariableDigests = std::map<std::string, std::string>;

// Any variable may steer a build, as nothing shows which ones a shell or `make` has used. Only those that tell one
// terminal or login from another are left out.
VariableDigests digests_of(const Environment& environment);
std::vector<std::string> changed_variables(const VariableDigests& before, const VariableDigests& now);

}  // namespace pycudadbg::core
