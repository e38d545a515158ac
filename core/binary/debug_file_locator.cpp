#include "core/binary/debug_file_locator.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

#include "core/binary/source_finder.hpp"
#include "core/process/proc.hpp"
#include "core/util/installed_packages.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

std::uint32_t checksum(std::string_view bytes) {
    return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

bool is_debug_file(const ElfFile& library, const ElfFile& candidate) {
    if (const std::string id = library.build_id(); !id.empty()) return id == candidate.build_id();
    const auto link = library.debug_link();
    if (link && link->name == candidate.path().filename()) return link->checksum == checksum(candidate.image());
    const auto code = library.section(".text");
    const auto candidate_code = candidate.section(".text");
    return !code.bytes.empty() && code.address == candidate_code.address && code.bytes == candidate_code.bytes;
}

// Whether its name says that it should have been the debug file.
bool is_meant_for(const ElfFile& library, const ElfFile& candidate) {
    const Path name = candidate.path().filename();
    const auto link = library.debug_link();
    const Path wanted = library.path().filename();
    if (link && name == link->name) return true;
    if (name != wanted && name.stem() != wanted) return false;
    // Many packages have a _C.so, so a namesake says nothing about a library in another package.
    const auto package = installed_package_folder(library.path());
    return !package || *package == library.path() ||
           contains(candidate.path().native(), package->filename().native() + '/');
}

Finding mismatch(const ElfFile& library, const ElfFile& candidate) {
    const auto id = [](const ElfFile& file) { return file.build_id().empty() ? "none" : file.build_id(); };
    const bool can_tell = !library.build_id().empty() || library.debug_link() || candidate.has_section(".text");
    return warning("module.symbols-mismatch",
                   fmt::format("{} (build id {}) {} from the same build as {} (build id {}), so it is not used",
                               candidate.path().string(), id(candidate), can_tell ? "is not" : "cannot be shown to be",
                               library.path().string(), id(library)),
                   "install the library from the build that made these symbols, or name its own with --symbols");
}

}  // namespace

DebugFileLocator::DebugFileLocator(const std::vector<Path>& symbol_files, const Path& project, FindingSink report,
                                   const Path& root)
    : project_(through_root(root, project)),
      report_(std::move(report)),
      source_finder_(std::make_shared<SourceFinder>(project, root)) {
    for (const Path& path : symbol_files) {
        auto file = ElfFile::open(resolved(path));
        if (!file) {
            throw FatalError(error("module.not-found", fmt::format("--symbols {} {}", path.string(), why_not_elf(path)),
                                   "name the unstripped library, or the file made by `objcopy --only-keep-debug`"));
        }
        if (file->has_section(".debug_info.dwo") && !file->has_debug_info()) {
            throw FatalError(
                error("module.no-debug-info",
                      fmt::format("--symbols {} has only the split part of a library's debug info", path.string()),
                      "it needs no option: keep a .dwp file beside its library, as LIBRARY.so.dwp"));
        }
        if (!file->has_debug_info()) {
            throw FatalError(error("module.no-debug-info", fmt::format("--symbols {} has no debug info", path.string()),
                                   "name a copy that was compiled with -g and not stripped"));
        }
        named_.push_back(std::move(file));
    }
}

std::optional<DebugInfo> DebugFileLocator::debug_info_for(const std::shared_ptr<const ElfFile>& library) {
    auto file = library->has_debug_info() ? library : debug_file_of(*library);
    if (!file) return std::nullopt;
    return DebugInfo(std::move(file), library->path(), source_finder_);
}

std::shared_ptr<const ElfFile> DebugFileLocator::debug_file_of(const ElfFile& library) {
    const Files candidates = candidates_for(library);
    for (const auto& candidate : candidates) {
        if (!is_debug_file(library, *candidate)) continue;
        accounted_for_.insert(candidate->path());
        return candidate;
    }
    for (const auto& candidate : candidates) {
        if (is_meant_for(library, *candidate) && accounted_for_.insert(candidate->path()).second) {
            report_(mismatch(library, *candidate));
        }
    }
    return nullptr;
}

DebugFileLocator::Files DebugFileLocator::known_files() {
    Files files = named_;
    std::ranges::copy(built_files(), std::back_inserter(files));
    return files;
}

bool DebugFileLocator::was_named_by_user(const ElfFile& debug_file) const {
    return std::ranges::any_of(named_, [&](const auto& file) { return file.get() == &debug_file; });
}

void DebugFileLocator::report_unused() const {
    for (const auto& file : named_) {
        if (accounted_for_.contains(file->path())) continue;
        report_(warning(
            "module.symbols-mismatch",
            fmt::format("--symbols {} matches no library that was loaded without debug info", file->path().string()),
            "check that the program loads the library from the same build (`readelf -n` shows build ids)"));
    }
}

DebugFileLocator::Files DebugFileLocator::candidates_for(const ElfFile& library) {
    std::vector<Path> paths;
    if (const auto link = library.debug_link()) {
        const Path folder = library.path().parent_path();
        paths = {folder / link->name, folder / ".debug" / link->name,
                 "/usr/lib/debug" / folder.relative_path() / link->name};
    }
    paths.push_back(system_debug_file(library.build_id()));

    Files candidates = named_;
    for (const Path& path : paths) {
        if (auto file = ElfFile::open(path); file && file->has_debug_info()) candidates.push_back(std::move(file));
    }
    std::ranges::copy(built_files(), std::back_inserter(candidates));
    return candidates;
}

const DebugFileLocator::Files& DebugFileLocator::built_files() {
    if (built_) return *built_;
    Files files;
    for_each_file_under(project_ / "build", [&](const Path& path) {
        const Path extension = path.extension();
        if (!is_shared_library_name(path) && extension != ".debug" && extension != ".dbg") return;
        if (auto file = ElfFile::open(path); file && file->has_debug_info()) files.push_back(std::move(file));
    });
    return built_.emplace(std::move(files));
}

}  // namespace pycudadbg::core
