// A project's .pycudadbg folder, as docs/building.md lays it out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/build/inputs.hpp"

namespace pycudadbg::core {

// What the user asked of a build. `run --build` asks the same again.
struct BuildChoices {
    std::vector<std::string> only{};
    std::vector<std::string> config_settings{};
    std::vector<std::string> variables{};  // As NAME=VALUE.
};

// A build that has succeeded.
struct DebugBuild {
    Path python;
    Path project;
    Path modules;  // The wheel, unpacked.
    BuildChoices choices{};
    std::vector<std::string> names{};  // Of its modules and libraries.
    std::vector<Input> inputs{};
    std::optional<VariableDigests> environment{};  // Nothing unless the build was watched.
};

// Nothing if the build is as its sources are.
std::optional<Finding> staleness_of(const DebugBuild& build, const Path& project);

// Why it may differ from one that is made now, in words. Nothing only if it is proved that it would not.
std::optional<std::string> reason_to_rebuild(const DebugBuild& build, const Path& project,
                                             const Environment& environment);

// It ignores itself in git.
void create_state_folder(const Path& project);

// The part that is for one interpreter.
class Store {
public:
    Store(const Path& project, const Path& python);

    [[nodiscard]] const Path& folder() const { return folder_; }
    [[nodiscard]] Path source_copy() const { return folder_ / "mirror"; }
    [[nodiscard]] Path source_copy_index() const { return folder_ / "mirror-index"; }
    [[nodiscard]] Path object_records() const { return folder_ / "objects"; }
    [[nodiscard]] Path backend_folder() const { return folder_ / "work"; }
    [[nodiscard]] Path requirements() const { return folder_ / "requirements"; }
    [[nodiscard]] Path torch_extensions() const { return folder_ / "torch_extensions"; }
    [[nodiscard]] Path edited_kernel() const { return folder_ / "edited-kernel"; }
    // A link, for those that cannot ask which build is the current one.
    [[nodiscard]] Path current_modules() const { return folder_ / "modules"; }
    [[nodiscard]] Path log() const { return folder_ / "build.log"; }
    [[nodiscard]] bool holds(const Path& file) const { return is_inside(resolved(file), folder_); }

    void create() const;

    // Only its holder may build. Nothing if another process has it.
    [[nodiscard]] std::optional<Descriptor> try_lock() const;

    // An empty folder for the next build's modules.
    [[nodiscard]] Path new_modules_folder() const;

    // Makes it the current build, in one step.
    void publish(const DebugBuild& build) const;

    // What the source copy and the objects were last used for, whether or not that build succeeded. Taking it removes
    // it, so that nothing is trusted after a build that was killed.
    [[nodiscard]] std::optional<DebugBuild> take_last_attempt() const;
    void save_last_attempt(const DebugBuild& build) const;

    // Removes the modules of failed and replaced builds, unless a program is using them.
    void remove_unused_modules() const;

    struct InUse {
        DebugBuild build;
        Descriptor lock;  // Its modules are kept while this is.
    };
    [[nodiscard]] std::optional<InUse> use_current() const;

    // For when there is no current build: says so if another interpreter has one.
    [[nodiscard]] std::optional<Finding> build_of_another_interpreter() const;

private:
    Path project_;
    Path python_;
    Path folder_;
};

}  // namespace pycudadbg::core
