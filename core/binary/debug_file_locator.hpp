#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "core/binary/debug_info.hpp"
#include "core/util/finding.hpp"

namespace pycudadbg::core {

// Finds the debug info of libraries that are loaded without it.
class DebugFileLocator {
public:
    // Fails if one of `symbol_files` holds no debug info. `root` leads to the files of another mount namespace.
    DebugFileLocator(const std::vector<Path>& symbol_files, const Path& project, FindingSink report,
                     const Path& root = {});

    // The library's own if it has any, else its debug file's.
    std::optional<DebugInfo> debug_info_for(const std::shared_ptr<const ElfFile>& library);

    using Files = std::vector<std::shared_ptr<const ElfFile>>;

    // Those that were named, and those in the project's build folder.
    Files known_files();

    [[nodiscard]] bool was_named_by_user(const ElfFile& debug_file) const;

    // Reports the named files that no library has turned out to need.
    void report_unused() const;

private:
    std::shared_ptr<const ElfFile> debug_file_of(const ElfFile& library);
    Files candidates_for(const ElfFile& library);
    const Files& built_files();

    Files named_;
    Path project_;
    FindingSink report_;
    std::shared_ptr<SourceFinder> source_finder_;
    std::optional<Files> built_;
    std::set<Path> accounted_for_;  // Debug files that were used or refused.
};

}  // namespace pycudadbg::core
