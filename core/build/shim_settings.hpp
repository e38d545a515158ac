#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

// What the launcher tells the shims of one build, through a folder that lasts as long as the build.
struct ShimSettings {
    std::vector<std::string> only{};  // Empty for every source.
    Path project{};                   // The globs are matched within it.
    Path source_copy{};               // If the build runs in a copy of the project: see source_copy.hpp.
    Path object_records{};            // If the build keeps them: see object_record.hpp.
    Path within{};                    // If not empty, commands that run in other folders are left alone.

    void save_in(const Path& folder) const;
    static std::optional<ShimSettings> load_from(const Path& folder);
    static Path journal_in(const Path& folder) { return folder / "journal"; }

    // The user's file, if `file` is its place in the source copy.
    [[nodiscard]] Path original_of(const Path& file) const;

    [[nodiscard]] bool wants_debug(const Path& source) const;
    // Also if it is a unity file that includes one that matches.
    [[nodiscard]] bool matches(const std::string& glob, const Path& source) const;

private:
    [[nodiscard]] bool matches_name(const std::string& glob, const Path& source) const;
};

}  // namespace pycudadbg::core
