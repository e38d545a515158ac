#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/binary/elf_file.hpp"
#include "core/binary/fat_binary.hpp"

namespace pycudadbg::core {

// How well a library can be debugged, from the file alone. The compiler's own support code is not counted.
struct ModuleReport {
    std::string name;
    Path file;
    int files_with_debug_info = 0;
    int optimized_files = 0;           // Among those.
    int files_without_debug_info = 0;  // As far as they are known.
    DeviceSummary device{};

    [[nodiscard]] bool has_host_debug_info() const { return files_with_debug_info > 0; }
};

// A file with no debug info leaves only its name behind, and is counted if that is in `known_sources`.
ModuleReport inspect_module(std::string name, const std::shared_ptr<const ElfFile>& file,
                            const std::vector<Path>& known_sources);

// Such as "yes", "no" or "1 of 3 files".
std::string describe_host_debug_info(const ModuleReport& module);
std::string describe_optimization(const ModuleReport& module);
std::string describe_device_debug_info(const ModuleReport& module);

}  // namespace pycudadbg::core
