#include "core/binary/module_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/binary/debug_info.hpp"
#include "core/binary/symbol_table.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

std::string share(int part, int whole) {
    if (part == 0) return "no";
    return part == whole ? "yes" : fmt::format("{} of {} files", part, whole);
}

}  // namespace

ModuleReport inspect_module(std::string name, const std::shared_ptr<const ElfFile>& file,
                            const std::vector<Path>& known_sources) {
    ModuleReport report{.name = std::move(name), .file = file->path()};
    std::set<std::string> unaccounted;
    for (const Path& source : known_sources) unaccounted.insert(stem_of_unit(source));
    unaccounted.erase("");
    for (const DebugInfo::Unit& unit : DebugInfo(file).units()) {
        if (is_support_code(unit.source)) continue;
        ++report.files_with_debug_info;
        if (unit.is_optimized) ++report.optimized_files;
        unaccounted.erase(stem_of_unit(unit.source));
    }
    for (const std::string& unit : compiled_file_names(*file)) {
        report.files_without_debug_info += static_cast<int>(unaccounted.erase(stem_of_unit(unit)));
    }
    report.device = summarize_fat_binary(file->section(".nv_fatbin").bytes);
    return report;
}

std::string describe_host_debug_info(const ModuleReport& module) {
    return share(module.files_with_debug_info, module.files_with_debug_info + module.files_without_debug_info);
}

std::string describe_optimization(const ModuleReport& module) {
    if (!module.has_host_debug_info()) return "unknown";
    const std::string known = share(module.optimized_files, module.files_with_debug_info);
    return module.files_without_debug_info == 0 ? known : known + " (rest unknown)";
}

std::string describe_device_debug_info(const ModuleReport& module) {
    const DeviceSummary& device = module.device;
    const int all = device.with_debug_info + device.with_lines_only + device.with_neither;
    if (all == 0) return "no kernels";
    if (device.with_debug_info > 0) return share(device.with_debug_info, all) + " (-G)";
    return device.with_lines_only > 0 ? "lines only (-lineinfo)" : "no";
}

}  // namespace pycudadbg::core
