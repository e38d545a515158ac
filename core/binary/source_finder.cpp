#include "core/binary/source_finder.hpp"

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/util/installed_packages.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

struct Agreement {
    std::size_t on_their_lines = 0;
    std::size_t anywhere = 0;
};

Agreement agreement_of(const Path& file, const std::vector<SourceFinder::Landmark>& landmarks) {
    const auto lines = read_source_lines(file).value_or(std::vector<std::string>{});
    Agreement agreement;
    for (const SourceFinder::Landmark& landmark : landmarks) {
        const auto names_it = [&](const std::string& line) { return contains(line, landmark.name); };
        if (landmark.line > 0 && landmark.line <= std::ssize(lines) && names_it(lines[landmark.line - 1]))
            ++agreement.on_their_lines;
        if (std::ranges::any_of(lines, names_it)) ++agreement.anywhere;
    }
    return agreement;
}

std::size_t common_tail_length(const Path& one, const Path& other) {
    const std::string& text = one.native();
    return std::mismatch(text.rbegin(), text.rend(), other.native().rbegin(), other.native().rend()).first -
           text.rbegin();
}

}  // namespace

Path SourceFinder::find(const Path& recorded, const Path& library, const Landmarks& landmarks) {
    if (recorded.is_absolute() && is_file(through_root(root_, recorded))) return recorded;
    std::vector<Path> candidates = sources_around(library, recorded, root_);
    const std::size_t around = candidates.size();
    std::vector<Path> namesakes = namesakes_in_project(recorded);
    std::ranges::stable_sort(namesakes, std::greater{},
                             [&](const Path& file) { return common_tail_length(file, recorded); });
    std::ranges::move(namesakes, std::back_inserter(candidates));
    if (candidates.empty()) return recorded;

    const auto marks = landmarks();
    std::optional<Path> best;
    std::size_t best_score = 0;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
        const Agreement agreement = agreement_of(through_root(root_, candidates[i]), marks);
        // Macros declare names that are not in the text. One that is at the right path may have been edited since.
        const bool agrees =
            2 * agreement.on_their_lines > marks.size() || (i < around && 2 * agreement.anywhere >= marks.size());
        if (!agrees || (best && agreement.on_their_lines <= best_score)) continue;
        best = candidates[i];
        best_score = agreement.on_their_lines;
    }
    return best.value_or(recorded);
}

const std::vector<Path>& SourceFinder::namesakes_in_project(const Path& recorded) {
    if (!by_name_) {
        by_name_.emplace();
        for_each_file_under(through_root(root_, project_), [this](const Path& file) {
            (*by_name_)[file.filename()].emplace_back(file.native().substr(root_.native().size()));
        });
    }
    return (*by_name_)[recorded.filename()];
}

Path normal_source_path(const Path& recorded) {
    Path normal = recorded.lexically_normal();
    if (recorded.is_relative() || !contains(recorded.native(), "/../") || !is_file(recorded)) return normal;
    std::error_code absent;
    return std::filesystem::equivalent(recorded, normal, absent) ? normal : resolved(recorded);
}

std::vector<Path> sources_around(const Path& library, const Path& recorded, const Path& root) {
    if (recorded.is_absolute()) return {};
    std::string tail = recorded.lexically_normal();
    while (tail.starts_with("../")) tail.erase(0, 3);

    // What is above site-packages has nothing to do with a package.
    const Path top = installed_package_folder(library).value_or("/").parent_path();
    std::vector<Path> files;
    for (Path folder = library.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
        if (is_file(through_root(root, folder / tail))) files.push_back(folder / tail);
        if (folder == top) break;
    }
    return files;
}

}  // namespace pycudadbg::core
