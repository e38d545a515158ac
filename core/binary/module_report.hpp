#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/binary/debug_info.hpp"
#include "core/binary/fat_binary.hpp"
#include "core/util/finding.hpp"

namespace pycudadbg::core {

// How well a library can be debugged, from its files alone: the one judgement that `doctor`, `run` and `build` give.
// It accounts for all of its code, whichever compiler made it, but for the compilers' own support code.
struct ModuleReport {
    std::string name;
    Path file;
    int files_with_debug_info = 0;
    int optimized_files = 0;           // Among those.
    int files_with_lines_only = 0;     // Among those, as after -g1.
    int files_without_debug_info = 0;  // At least one if any function has none, though stripping may hide how many.

    // Of the code that has none: the base names of sources, and the mangled names of functions.
    std::vector<std::string> bare_sources{};
    std::vector<std::string> bare_functions{};
    // Files that should hold debug info of its, and are missing or from another build.
    std::vector<Path> missing_debug_files{};
    bool is_damaged = false;  // It has debug sections, of which nothing can be read.

    DeviceSummary device{};

    [[nodiscard]] bool has_host_debug_info() const { return files_with_debug_info > 0; }
    // Whether all of its host code has full debug info, and none is optimised.
    [[nodiscard]] bool is_debug_build() const {
        return has_host_debug_info() && optimized_files + files_with_lines_only + files_without_debug_info == 0;
    }
};

// `debug_info` is its own or its debug file's, or null.
ModuleReport inspect_module(std::string name, const ElfFile& library, const DebugInfo* debug_info);
ModuleReport inspect_module(std::string name, const std::shared_ptr<const ElfFile>& library);

// Nothing if all of its host code has debug info. It is an error if none has.
std::optional<Finding> explain_lack_of_debug_info(const ModuleReport& module, const std::string& remedy);

// Such as "yes", "no" or "1 of 3 files".
std::string describe_host_debug_info(const ModuleReport& module);
std::string describe_optimization(const ModuleReport& module);
std::string describe_device_debug_info(const ModuleReport& module);

}  // namespace pycudadbg::core
