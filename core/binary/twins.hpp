#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "core/binary/elf_file.hpp"
#include "core/finding.hpp"

namespace pycudadbg::core {

// Finds the debug info of libraries that are loaded without it.
class Twins {
public:
    // Fails if one of `symbol_files` holds no debug info.
    Twins(const std::vector<Path>& symbol_files, Path project, FindingSink report);

    // The library itself if it has debug info, else its twin, else null.
    std::shared_ptr<const ElfFile> debug_file_for(const std::shared_ptr<const ElfFile>& library);

    using Files = std::vector<std::shared_ptr<const ElfFile>>;

    // Those that were named, and those in the project's build folder.
    Files known_files();

    [[nodiscard]] bool was_named_by_user(const ElfFile& twin) const;

    // Reports the named files that no library has turned out to need.
    void report_unused() const;

private:
    Files candidates_for(const ElfFile& library);
    const Files& built_files();

    Files named_;
    Path project_;
    FindingSink report_;
    std::optional<Files> built_;
    std::set<Path> accounted_for_;  // Twins that were used or refused.
};

}  // namespace pycudadbg::core
