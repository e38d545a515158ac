#include "core/build/mirror.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#include "core/build/project.hpp"
#include "core/build/rows.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view line_mark = "#line 1 \"";
constexpr std::size_t most_files = 500'000;

// With the folder, as the index of a project that was moved or copied is no use.
std::string index_format(const Path& folder) { return "mirror 1 of " + folder.string(); }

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

std::string line_mark_for(const Path& original) {
    const std::string escaped = replace_all(replace_all(original, "\\", "\\\\"), "\"", "\\\"");
    return fmt::format("{}{}\"\n", line_mark, replace_all(escaped, "\n", "\\n"));
}

}  // namespace

Mirror::Mirror(Path folder, Path index) : folder_(std::move(folder)), index_(std::move(index)) {
    const auto rows = load_rows(index_, index_format(folder_));
    is_new_ = !rows;
    for (const Row& row : rows.value_or(Rows{})) {
        if (row.size() != 4) continue;
        const fs::file_time_type::duration copied(parse_number<std::int64_t>(row[3]).value_or(0));
        entries_[row[0]] = {{row[0], row[1], row[2]}, fs::file_time_type(copied)};
    }
}

void Mirror::update(const Path& project) {
    fs::remove(index_);  // If this is cut short, the next build starts afresh.
    if (is_new_) fs::remove_all(folder_);
    roots_ = folders_to_mirror(project);
    for (const Path& root : roots_) {
        fs::create_directories(copy_of(root).parent_path());
        add(fs::directory_entry(root));
    }
    remove_the_rest();

    Rows rows;
    for (const auto& [file, entry] : entries_) {
        rows.push_back({file, entry.original.stamp, entry.original.digest,
                        std::to_string(entry.copied.time_since_epoch().count())});
    }
    save_rows(index_, index_format(folder_), rows);
}

void Mirror::put_sources_away() const {
    for (const auto& [file, entry] : entries_) {
        const bool is_source = is_compiled_source(file) || file.extension() == ".pyx";
        // `git clean` and editors would take the copy for a repository.
        if (file.filename() == ".git" || file.native().ends_with("/.git/HEAD")) remove_copy(copy_of(file));
        // One that the build has changed is a generated source now.
        if (is_source && is_untouched(file)) remove_copy(copy_of(file));
    }
}

bool Mirror::is_untouched(const Path& file) const {
    const auto found = entries_.find(file);
    std::error_code ignored;
    return found != entries_.end() && fs::last_write_time(copy_of(file), ignored) == found->second.copied;
}

std::optional<Fingerprint> Mirror::original(const Path& file) const {
    const auto found = entries_.find(file);
    if (found == entries_.end() || found->second.copied == fs::file_time_type{}) return std::nullopt;
    // If the build has made it anew, the user's own was only what an earlier build left.
    if (!is_untouched(file) && may_be_output(file, is_compiled_source(file) ? read_file(file).value_or("") : ""))
        return std::nullopt;
    return found->second.original;
}

std::vector<Fingerprint> Mirror::originals() const {
    std::vector<Fingerprint> files;
    for (const auto& entry : entries_) {
        if (auto file = original(entry.first)) files.push_back(std::move(*file));
    }
    return files;
}

bool Mirror::is_marked_copy(const Path& file) {
    std::string start(line_mark.size(), '\0');
    std::ifstream(file).read(start.data(), std::ssize(start));
    return start == line_mark;
}

void Mirror::add(const fs::directory_entry& entry) {
    const Path& path = entry.path();
    if (seen_.size() > most_files) {
        throw Failure(error("build.too-large",
                            fmt::format("{} has over {} files to copy", roots_.front().string(), most_files),
                            "build in place, with `pycudadbg build -- COMMAND`"));
    }
    if (entry.is_symlink() && add_as_link(path)) return;
    const Mirroring mirroring = std::ranges::count(roots_, path) > 0 ? Mirroring::copy : mirroring_of(path);
    if (mirroring == Mirroring::link) return add_link(path, path);
    if (mirroring == Mirroring::leave_out || access(path.c_str(), R_OK) != 0) return;
    if (entry.is_regular_file()) return add_file(path);
    if (!entry.is_directory()) return;

    entries_.erase(path);
    if (!is_directory(fs::symlink_status(copy_of(path)))) fs::remove(copy_of(path));
    fs::create_directory(copy_of(path));
    for (const auto& child : fs::directory_iterator(path)) add(child);
}

// A link that leads out of the copy would let the build write to the user's files, so it is followed instead.
bool Mirror::add_as_link(const Path& link) {
    const Path target = resolved(link);
    const auto holds_target = [&](const Path& folder) { return target == folder || is_inside(target, folder); };
    Path leads_to = copy_of(target);
    if (std::ranges::none_of(roots_, holds_target)) {
        if (!is_folder(target)) return false;
        if (is_installed_software(target) || is_inside(resolved(link.parent_path()) / "", target)) {
            leads_to = target;
        } else {
            const auto [first, is_new] = followed_.try_emplace(target, link);
            if (is_new) return false;
            leads_to = copy_of(first->second);
        }
    }
    add_link(link, leads_to);
    return true;
}

void Mirror::add_link(const Path& original, const Path& target) {
    seen_.insert(original);
    Entry& entry = entries_[original];
    if (entry.original.stamp == target && fs::is_symlink(copy_of(original))) return;
    fs::remove_all(copy_of(original));
    fs::create_symlink(target, copy_of(original));
    entry = {.original = {original, target}};
}

void Mirror::add_file(const Path& original) {
    seen_.insert(original);
    const Path copy = copy_of(original);
    const std::string stamp = stamp_of(original);
    Entry& entry = entries_[original];
    if (entry.original.stamp == stamp && is_file(copy)) return;

    const auto content = read_file(original);
    const std::string digest = content ? digest_of(*content) : "";
    const bool is_same = content && digest == entry.original.digest;
    entry.original = {original, stamp, digest};
    if (is_same && is_file(copy)) return;
    const bool is_suspect = may_be_output(original, content.value_or(""));
    // At first the originals' times are kept, as make and Cython compare them with one another.
    if (!is_same)
        entry.copied = is_suspect ? long_ago(original)
                       : is_new_  ? fs::last_write_time(original)
                                  : fs::file_time_type::clock::now();

    fs::remove_all(copy);
    if (const Path git_folder = git_folder_named_by(original); !git_folder.empty()) {
        write_file(copy, {"gitdir: ", copy_of(git_folder).native(), "\n"});
    } else if (content && is_compiled_source(original) && !is_suspect) {
        write_file(copy, {line_mark_for(original), without_byte_order_mark(*content)});
    } else {
        fs::copy_file(original, copy);
    }
    fs::last_write_time(copy, entry.copied);
    entry.copied = fs::last_write_time(copy);  // The file system may have rounded it.
}

void Mirror::remove_the_rest() {
    std::erase_if(entries_, [&](const auto& entry) {
        const bool is_gone = !seen_.contains(entry.first);
        if (is_gone) remove_copy(copy_of(entry.first));
        return is_gone;
    });
}

}  // namespace pycudadbg::core
