#include "core/build/source_copy.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "core/build/inputs.hpp"
#include "core/build/line_marks.hpp"
#include "core/build/paths.hpp"
#include "core/build/project.hpp"
#include "core/util/rows.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_files = 500'000;

// Never through a link, which would lead to the user's own file.
void remove_copy(const Path& copy) {
    std::error_code ignored;
    if (resolved(copy.parent_path()) == copy.parent_path()) fs::remove(copy, ignored);
}

// Older than any source, so that make and Cython build it again if they can; yet it changes when the original does.
fs::file_time_type long_ago(const Path& original) {
    using namespace std::chrono;
    const auto age = file_clock::to_sys(fs::last_write_time(original)).time_since_epoch() % years(5);
    return file_clock::from_sys(sys_days(year(1990) / January / 1) + age);
}

// What is not the user's to build in is used where it is.
bool is_installed_software(const Path& folder) {
    return folder.native().starts_with("/usr/") || folder.native().starts_with("/opt/") ||
           access(folder.c_str(), W_OK) != 0;
}

// Where the file system can share the blocks, a copy takes neither time nor room.
void copy_or_clone(const Path& original, const Path& copy) {
    const Descriptor from(open(original.c_str(), O_RDONLY | O_CLOEXEC));
    if (ioctl(create_output_file(copy).get(), FICLONE, from.get()) != 0)
        fs::copy_file(original, copy, fs::copy_options::overwrite_existing);
}

}  // namespace

void clean_build_folder(const Path& folder, const std::function<bool(const Path&)>& keeps) {
    for (const Path& entry : list_folder(folder)) {
        if (!is_directory(fs::symlink_status(entry))) {
            if (!keeps(entry)) fs::remove(entry);
        } else if (!is_download_or_own_cache(entry)) {
            fs::permissions(entry, fs::perms::owner_all, fs::perm_options::add);
            clean_build_folder(entry, keeps);
            if (fs::is_empty(entry)) fs::remove(entry);
        }
    }
}

SourceCopy::SourceCopy(Path folder, Path index, bool is_watched)
    : folder_(std::move(folder)), index_(std::move(index)), is_watched_(is_watched) {
    // Unwatched, nothing is known of what the last build has used.
    const auto rows = is_watched_ ? load_rows(index_, index_format()) : std::nullopt;
    is_new_ = !rows;
    for (const Row& row : rows.value_or(Rows{})) {
        if (row.front() == "written") written_.insert(row.back());
        if (row.front() == "neighbour") neighbours_.insert(row.back());
        if (row.size() != 4) continue;
        const fs::file_time_type::duration copied(parse_number<std::int64_t>(row[3]).value_or(0));
        entries_[row[0]] = {{row[0], row[1], row[2]}, fs::file_time_type(copied)};
    }
}

// With the folder, as the index of a project that was moved or copied is no use.
std::string SourceCopy::index_format() const { return "mirror 2 of " + folder_.string(); }

void SourceCopy::update(const Path& project) {
    fs::remove(index_);  // If this is cut short, the next build starts afresh.
    if (is_new_) fs::remove_all(folder_);
    seen_.clear();
    left_out_.clear();
    linked_.clear();
    listings_.clear();
    followed_.clear();
    roots_ = folders_to_copy(project);
    for (const Path& path : neighbours_) {
        if (!covers(path)) roots_.push_back(path);
    }
    for (const Path& root : roots_) {
        fs::create_directories(copy_of(root).parent_path());
        add(root);
    }
    remove_the_rest();
    is_new_ = false;

    Rows rows;
    for (const Path& file : written_) rows.push_back({"written", file});
    for (const Path& path : neighbours_) rows.push_back({"neighbour", path});
    for (const auto& [file, entry] : entries_) {
        rows.push_back({file, entry.original.stamp, entry.original.digest,
                        std::to_string(entry.copied.time_since_epoch().count())});
    }
    if (is_watched_) save_rows(index_, index_format(), rows);
}

void SourceCopy::clean() const {
    clean_build_folder(folder_, [&](const Path& copy) { return is_untouched(original_of(copy)); });
}

bool SourceCopy::copy_from_now_on(const Path& file) {
    const auto leads_to_it = [&](const Path& target) { return is_at_or_inside(file, target); };
    return std::ranges::any_of(linked_, leads_to_it) && written_.insert(file).second;
}

bool SourceCopy::add_neighbour_at(const Path& copy) {
    const Path path = original_of(copy.lexically_normal());
    // Tools look for their hidden folders, such as .git, in every folder up to the root.
    if (!is_inside(copy.lexically_normal(), folder_) || covers(path) || path.filename().native().starts_with('.'))
        return false;
    if (presence_of(path).empty() || !presence_of(copy_of(path)).empty() || is_in_output_folder(path)) return false;
    return neighbours_.insert(path.has_filename() ? path : path.parent_path()).second;
}

// A build that writes one large file is likely to write the others of its kind.
bool SourceCopy::may_be_written(const Path& path) const {
    const Path real = resolved(path);
    return std::ranges::any_of(written_, [&](const Path& file) {
        const bool is_alike = file.parent_path() == real.parent_path() && file.extension() == real.extension();
        return is_at_or_inside(file, real) || (is_alike && is_file(real));
    });
}

std::vector<Path> SourceCopy::extent() const {
    std::vector<Path> paths;
    std::ranges::transform(roots_, std::back_inserter(paths), resolved);
    for (const auto& followed : followed_) paths.push_back(followed.first);
    return paths;
}

void SourceCopy::put_sources_away() const {
    for (const auto& [file, entry] : entries_) {
        const bool is_source = is_compiled_source(file) || file.extension() == ".pyx";
        // `git clean` and editors would take the copy for a repository.
        if (file.filename() == ".git" || file.native().ends_with("/.git/HEAD")) remove_copy(copy_of(file));
        // One that the build has changed is a generated source now.
        if (is_source && is_untouched(file)) remove_copy(copy_of(file));
    }
}

bool SourceCopy::is_untouched(const Path& file) const {
    const auto found = entries_.find(file);
    std::error_code ignored;
    return found != entries_.end() && fs::last_write_time(copy_of(file), ignored) == found->second.copied;
}

std::optional<Fingerprint> SourceCopy::original(const Path& file) const {
    const auto found = entries_.find(file);
    if (found == entries_.end() || found->second.copied == fs::file_time_type{}) return std::nullopt;
    // If the build has made it anew, the user's own was only what an earlier build left.
    if (!is_untouched(file) && may_be_output(file, is_compiled_source(file) ? read_file(file).value_or("") : ""))
        return std::nullopt;
    return found->second.original;
}

std::vector<Fingerprint> SourceCopy::originals() const {
    std::vector<Fingerprint> files;
    for (const auto& entry : entries_) {
        if (auto file = original(entry.first)) files.push_back(std::move(*file));
    }
    return files;
}

bool SourceCopy::covers(const Path& path) const {
    return std::ranges::any_of(roots_, [&](const Path& root) { return is_at_or_inside(path, root); });
}

bool SourceCopy::has_left_out(const Path& path) const {
    for (Path at = path; at.has_relative_path(); at = at.parent_path()) {
        if (left_out_.contains(at)) return true;
    }
    return false;
}

std::optional<Fingerprint> SourceCopy::listing(const Path& folder) const {
    const auto found = listings_.find(folder);
    return found == listings_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Path> SourceCopy::generated_in(const Path& folder) const {
    auto entries = list_folder(copy_of(folder));
    std::erase_if(entries,
                  [&](const Path& copy) { return has(original_of(copy)) || listings_.contains(original_of(copy)); });
    return entries;
}

void SourceCopy::add(const Path& path) {
    if (seen_.size() > most_files) {
        throw FatalError(error("build.too-large",
                               fmt::format("{} has over {} files to copy", roots_.front().string(), most_files),
                               "build in place, with `pycudadbg build -- COMMAND`"));
    }
    if (fs::is_symlink(path) && add_as_link(path)) return;
    const CopyAction mirroring =
        std::ranges::count(roots_, path) > 0 && !neighbours_.contains(path) ? CopyAction::copy : copy_action_for(path);
    if (mirroring == CopyAction::link && is_watched_ && !may_be_written(path)) {
        linked_.insert(resolved(path));
        return add_link(path, path);
    }
    if (mirroring == CopyAction::leave_out || access(path.c_str(), R_OK) != 0 || !(is_file(path) || is_folder(path))) {
        left_out_.insert(path);
        return;
    }
    if (is_file(path)) return add_file(path);

    entries_.erase(path);
    if (!is_directory(fs::symlink_status(copy_of(path)))) fs::remove(copy_of(path));
    fs::create_directory(copy_of(path));
    Fingerprint& listing = listings_[path] = {path, ""};  // With no stamp its names are always compared.
    auto children = list_folder(path);
    for (const Path& child : children) add(child);
    std::erase_if(children, [&](const Path& child) { return left_out_.contains(child); });
    listing.digest = names_of(children);
}

// A link that leads out of the copy would lead the build to the user's files, so it is followed instead.
bool SourceCopy::add_as_link(const Path& link) {
    const Path target = followed(link);
    Path leads_to = copy_of(target);
    const bool is_to_ancestor = is_inside(resolved(link.parent_path()) / "", target);
    if (covers(target) || (is_to_ancestor && !is_watched_)) {
        // It leads to the copy.
    } else if (presence_of(target).empty()) {
        fs::create_directories(leads_to.parent_path());  // The build may make it.
    } else if (is_to_ancestor) {
        leads_to = target;
    } else if (is_folder(target) && is_installed_software(target) && !may_be_written(target)) {
        leads_to = *linked_.insert(target).first;
    } else if (const auto [first, is_new] = followed_.try_emplace(target, link); is_new) {
        return false;
    } else {
        leads_to = copy_of(first->second);
    }
    add_link(link, leads_to);
    return true;
}

void SourceCopy::add_link(const Path& original, const Path& target) {
    seen_.insert(original);
    entries_[original] = {.original = {original, target}};
    if (link_target(copy_of(original)) == target) return;
    fs::remove_all(copy_of(original));
    fs::create_symlink(target, copy_of(original));
}

void SourceCopy::add_file(const Path& original) {
    seen_.insert(original);
    const Path copy = copy_of(original);
    const bool has_copy = is_regular_file(fs::symlink_status(copy));
    Entry& entry = entries_[original];
    const bool is_stamp_same = entry.original.stamp == stamp_of(original);
    if (is_stamp_same && has_copy) return;

    const Fingerprint before = std::exchange(entry.original, Fingerprint::of(original));
    const bool is_same = is_stamp_same || (!before.digest.empty() && before.digest == entry.original.digest);
    if (is_same && has_copy) return fs::permissions(copy, fs::status(original).permissions());
    const auto source = is_compiled_source(original) ? read_file(original) : std::nullopt;
    const bool is_suspect = may_be_output(original, source.value_or(""));
    // At first the originals' times are kept, as make and Cython compare them with one another.
    if (!is_same)
        entry.copied = is_suspect ? long_ago(original)
                       : is_new_  ? fs::last_write_time(original)
                                  : fs::file_time_type::clock::now();

    fs::remove_all(copy);
    if (const Path git_folder = git_folder_named_by(original); !git_folder.empty()) {
        write_file(copy, {"gitdir: ", copy_of(git_folder).native(), "\n"});
    } else if (source && !is_suspect && !is_watched_) {
        write_file(copy, {with_line_mark(original, *source)});
    } else {
        copy_or_clone(original, copy);
    }
    fs::permissions(copy, fs::status(original).permissions());
    fs::last_write_time(copy, entry.copied);
    entry.copied = fs::last_write_time(copy);  // The file system may have rounded it.
}

void SourceCopy::remove_the_rest() {
    std::erase_if(entries_, [&](const auto& entry) {
        const bool is_gone = !seen_.contains(entry.first);
        if (is_gone) remove_copy(copy_of(entry.first));
        return is_gone;
    });
}

}  // namespace pycudadbg::core
