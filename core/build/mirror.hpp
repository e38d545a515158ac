// A project is built in a copy, because builds write where they like: objects, egg-info, generated code.
// The copy of /a/b is MIRROR/a/b, so relative paths between the copied folders hold.
//
// The copy of each C, C++ or CUDA file starts with a #line that names the original. That makes debug
// info and error messages point at the user's files, for kernels too, where there is no prefix map.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "core/build/fingerprint.hpp"

namespace pycudadbg::core {

// The user's file, if `file` is its place in that mirror; else `file`.
inline Path original_in(const Path& mirror, const Path& file) {
    return is_inside(file, mirror) ? Path(file.native().substr(mirror.native().size())) : file;
}

class Mirror {
public:
    // `index` remembers what was copied. Without it, nothing in `folder` can be trusted.
    Mirror(Path folder, Path index);

    [[nodiscard]] bool is_new() const { return is_new_; }
    [[nodiscard]] Path copy_of(const Path& original) const { return folder_ / original.relative_path(); }
    [[nodiscard]] Path original_of(const Path& copy) const { return original_in(folder_, copy); }

    // A copy's time changes only when its content does, so that builds are incremental.
    void update(const Path& project);

    // Removes the copies of sources until the next update, or a release build that globs would compile them too.
    void put_sources_away() const;

    // Whether the copy of the user's file is still as it was made.
    [[nodiscard]] bool is_untouched(const Path& file) const;

    // The user's files as they were when they were copied.
    [[nodiscard]] std::optional<Fingerprint> original(const Path& file) const;
    [[nodiscard]] std::vector<Fingerprint> originals() const;

    static bool is_marked_copy(const Path& file);

private:
    struct Entry {
        Fingerprint original;  // For a link, `stamp` is its target, and there is no digest.
        std::filesystem::file_time_type copied{};
    };

    void add(const std::filesystem::directory_entry& entry);
    bool add_as_link(const Path& link);
    void add_link(const Path& original, const Path& target);
    void add_file(const Path& original);
    void remove_the_rest();

    Path folder_;
    Path index_;
    std::vector<Path> roots_;
    std::map<Path, Entry> entries_;
    std::set<Path> seen_;
    std::map<Path, Path> followed_;  // From a folder outside the roots to the first link to it.
    bool is_new_ = true;
};

}  // namespace pycudadbg::core
