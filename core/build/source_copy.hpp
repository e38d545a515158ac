// A project is built in a copy, because builds write where they like: objects, egg-info, generated code.
// The copy of /a/b is MIRROR/a/b, so relative paths between the copied folders hold.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "core/build/fingerprint.hpp"

namespace pycudadbg::core {

// The user's file, if `file` is its place in that copy; else `file`.
inline Path original_in(const Path& source_copy, const Path& file) {
    return is_inside(file, source_copy) ? Path(file.native().substr(source_copy.native().size())) : file;
}

class SourceCopy {
public:
    // `index` remembers what was copied. Without it, nothing in `folder` can be trusted. If builds run under the watch,
    // data is linked to. Otherwise it is copied, and the copies of sources hold their line marks.
    SourceCopy(Path folder, Path index, bool is_watched);

    [[nodiscard]] bool is_new() const { return is_new_; }
    [[nodiscard]] Path copy_of(const Path& original) const { return folder_ / original.relative_path(); }
    [[nodiscard]] Path original_of(const Path& copy) const { return original_in(folder_, copy); }

    // A copy's time changes only when its content does, so that builds are incremental.
    void update(const Path& project);

    // Removes what builds have added or changed. Then it needs an update.
    void clean() const;

    // For a file of the user's that a build has tried to write. If the source copy only links to it, the next update
    // copies it. False if that changes nothing.
    bool copy_from_now_on(const Path& file);

    // For a path that a build has looked for in vain. If the user has it, beside the folders that were copied, the next
    // update brings it too. False if that changes nothing.
    bool add_neighbour_at(const Path& copy);

    // The user's files and folders that the source copy stands for.
    [[nodiscard]] std::vector<Path> extent() const;

    // Removes the copies of sources until the next update, or a release build that globs would compile them too.
    void put_sources_away() const;

    // Whether the copy of the user's file is still as it was made.
    [[nodiscard]] bool is_untouched(const Path& file) const;

    // The user's files as they were when they were copied.
    [[nodiscard]] std::optional<Fingerprint> original(const Path& file) const;
    [[nodiscard]] std::vector<Fingerprint> originals() const;

    // The rest go by the user's paths, as they were at the last update.
    [[nodiscard]] bool covers(const Path& path) const;
    [[nodiscard]] bool has(const Path& file) const { return entries_.contains(file); }
    [[nodiscard]] bool has_left_out(const Path& path) const;
    // In place of a digest it has the folder's names.
    [[nodiscard]] std::optional<Fingerprint> listing(const Path& folder) const;
    [[nodiscard]] std::vector<Path> generated_in(const Path& folder) const;

private:
    struct Entry {
        Fingerprint original;  // For a link, `stamp` is its target, and there is no digest.
        std::filesystem::file_time_type copied{};
    };

    [[nodiscard]] std::string index_format() const;
    [[nodiscard]] bool may_be_written(const Path& path) const;
    void add(const Path& path);
    bool add_as_link(const Path& link);
    void add_link(const Path& original, const Path& target);
    void add_file(const Path& original);
    void remove_the_rest();

    Path folder_;
    Path index_;
    std::vector<Path> roots_;
    std::map<Path, Entry> entries_;
    std::set<Path> written_;  // See copy_from_now_on.
    std::set<Path> neighbours_;
    std::set<Path> seen_;
    std::set<Path> left_out_;
    std::set<Path> linked_;  // What the links that leave the source copy lead to, if it could be copied.
    std::map<Path, Fingerprint> listings_;
    std::map<Path, Path> followed_;  // From a folder outside the roots to the first link to it.
    bool is_watched_;
    bool is_new_ = true;
};

// Empties a build folder, but for what it would take long to fetch again and what `keeps` asks for.
void clean_build_folder(const Path& folder, const std::function<bool(const Path&)>& keeps);

}  // namespace pycudadbg::core
