#include "core/build/staged_modules.hpp"

#include <algorithm>
#include <map>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

std::vector<Path> files_in(const Path& folder) {
    std::vector<Path> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file()) files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
}

std::ptrdiff_t shared_tail(const Path& left, const Path& right) {
    const auto start = std::make_reverse_iterator(left.end());
    return std::distance(
        start, std::mismatch(start, std::make_reverse_iterator(left.begin()), std::make_reverse_iterator(right.end()),
                             std::make_reverse_iterator(right.begin()))
                   .first);
}

// "pkg._C" for an extension, and the path for any other library.
std::string name_in_wheel(const Path& relative) {
    const std::string file = relative.filename();
    if (!is_extension_name(relative)) return relative;
    return replace_all(relative.parent_path() / file.substr(0, file.find('.')), "/", ".");
}

}  // namespace

void link_python_files(const Path& modules, const std::vector<Fingerprint>& originals) {
    std::multimap<std::string, Path> by_digest;
    for (const Fingerprint& original : originals) {
        if (original.file.extension() == ".py") by_digest.emplace(original.digest, original.file);
    }
    for (const Path& file : files_in(modules)) {
        if (file.extension() != ".py") continue;
        // Many an __init__.py is empty, so the path decides among equals.
        std::map<std::ptrdiff_t, std::vector<Path>> by_likeness;
        for (auto [each, end] = by_digest.equal_range(digest_of(read_file(file).value_or(""))); each != end; ++each) {
            by_likeness[shared_tail(file, each->second)].push_back(each->second);
        }
        if (by_likeness.empty()) continue;
        const auto& [likeness, best] = *by_likeness.rbegin();
        if (likeness == 0 || best.size() > 1) continue;
        std::filesystem::remove(file);
        std::filesystem::create_symlink(best.front(), file);
    }
}

PackagedFiles::PackagedFiles(const Path& modules) {
    if (modules.empty()) return;
    for (const Path& file : files_in(modules)) by_name_.emplace(file.filename(), file);
}

bool PackagedFiles::has_copy_of(const Fingerprint& original) const {
    const auto [first, last] = by_name_.equal_range(original.file.filename());
    return std::any_of(first, last, [&](const auto& packaged) {
        return digest_of(read_file(packaged.second).value_or("")) == original.digest;
    });
}

std::vector<StagedLibrary> staged_libraries(const Path& modules) {
    std::vector<StagedLibrary> libraries;
    for (const Path& path : files_in(modules)) {
        if (const auto file = is_shared_library_name(path) ? ElfFile::open(path) : nullptr) {
            libraries.push_back({name_in_wheel(path.lexically_relative(modules)), file});
        }
    }
    return libraries;
}

ModuleTable inspect_modules(const Path& modules) {
    ModuleTable table;
    for (const auto& [name, file] : staged_libraries(modules)) table.modules.push_back(inspect_module(name, file));
    return table;
}

}  // namespace pycudadbg::core
