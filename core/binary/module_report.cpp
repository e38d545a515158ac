#include "core/binary/module_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/binary/function_name.hpp"
#include "core/binary/symbol_table.hpp"
#include "core/binary/toolchain.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Quality = DebugInfo::Quality;

std::string share(int part, int whole) {
    if (part == 0) return "no";
    return part == whole ? "yes" : fmt::format("{} of {} files", part, whole);
}

void count_units(ModuleReport& report, const std::vector<DebugInfo::Unit>& units) {
    std::set<std::pair<std::string, Quality>> counted;  // rustc makes many units of one crate.
    for (const DebugInfo::Unit& unit : units) {
        if (is_support_code(unit.source) || !counted.emplace(unit.source, unit.quality).second) continue;
        ++(unit.quality == Quality::unreadable ? report.files_without_debug_info : report.files_with_debug_info);
        if (unit.quality == Quality::optimized) ++report.optimized_files;
        if (unit.quality == Quality::lines_only) ++report.files_with_lines_only;
        if (unit.quality == Quality::unreadable && !unit.split_file.empty())
            report.missing_debug_files.push_back(unit.split_file);
    }
}

// It goes by the functions that no unit describes. The names of objects only say how many files those are from.
void count_bare_code(ModuleReport& report, const std::vector<LinkedObject>& objects,
                     const std::vector<DebugInfo::Unit>& units, const std::vector<AddressRange>& described) {
    const auto is_bare = [&](const FunctionSymbol& function) {
        const auto after = std::ranges::upper_bound(described, Address{function.address}, {}, &AddressRange::begin);
        const bool is_described = after != described.begin() && after[-1].contains({function.address});
        return function.size > 0 && !is_described && !is_support_function(function.name);
    };
    std::map<std::string, int> surplus;  // Of objects over units, as two folders may each have a util.c.
    for (const LinkedObject& object : objects) ++surplus[stem_of_unit(object.name)];
    for (const DebugInfo::Unit& unit : units) --surplus[stem_of_unit(unit.object_name)];

    std::vector<std::string> sources;
    for (const LinkedObject& object : objects) {
        const std::string stem = stem_of_unit(object.name);
        if (!object.name.empty() && (is_support_object(object.name) || surplus[stem] <= 0)) continue;
        for (const FunctionSymbol& function : object.functions) {
            if (is_bare(function)) report.bare_functions.push_back(function.name);
        }
        if (object.name.empty() || std::ranges::count(sources, object.name) >= surplus[stem]) continue;
        sources.push_back(contains(object.name, ".cudafe1.") ? stem + ".cu" : object.name);
    }
    if (report.bare_functions.empty()) return;
    report.files_without_debug_info += std::max(1, static_cast<int>(sources.size()));
    report.bare_sources = std::move(sources);
}

std::string describe_bare_code(const ModuleReport& module) {
    std::vector<std::string> functions;
    functions.reserve(module.bare_functions.size());
    for (const std::string& symbol : module.bare_functions) functions.push_back(short_symbol_name(symbol));
    return first_few(module.bare_sources.empty() ? functions : module.bare_sources);
}

}  // namespace

ModuleReport inspect_module(std::string name, const ElfFile& library, const DebugInfo* debug_info) {
    ModuleReport report{.name = std::move(name), .file = library.path()};
    report.device = summarize_fat_binary(library.section(".nv_fatbin").bytes);
    if (debug_info == nullptr) {
        if (const auto link = library.debug_link()) report.missing_debug_files.emplace_back(link->name);
        count_bare_code(report, linked_objects(library), {}, {});
        return report;
    }
    // Without its line table nothing can stop in a unit.
    const auto units =
        debug_info->file().has_section(".debug_line") ? debug_info->units() : std::vector<DebugInfo::Unit>{};
    count_units(report, units);
    if (const auto& supplement = debug_info->supplement(); supplement && !supplement->file)
        report.missing_debug_files.push_back(supplement->path);
    report.is_damaged = units.empty();
    count_bare_code(report, linked_objects(debug_info->file()), units, debug_info->extents());
    return report;
}

ModuleReport inspect_module(std::string name, const std::shared_ptr<const ElfFile>& library) {
    const DebugInfo debug_info(library);
    return inspect_module(std::move(name), *library, library->has_debug_info() ? &debug_info : nullptr);
}

std::optional<Finding> explain_lack_of_debug_info(const ModuleReport& module, const std::string& remedy) {
    const bool has_some = module.has_host_debug_info();
    if (has_some && module.files_without_debug_info == 0) return std::nullopt;
    Finding finding = error("module.no-debug-info", module.name + " has no debug info", remedy);
    if (!module.missing_debug_files.empty()) {
        finding.cause = fmt::format("{} debug info of {} is kept in {}, which cannot be found or is from another build",
                                    has_some ? "some" : "the", module.name,
                                    first_few({module.missing_debug_files.begin(), module.missing_debug_files.end()}));
        finding.remedy = "put that back, or " + remedy;
    } else if (module.is_damaged) {
        finding.cause =
            fmt::format("the debug info of {} cannot be read: it is damaged, or in an unknown format", module.name);
    } else if (has_some) {
        finding.cause += " for " + describe_bare_code(module);
    }
    return has_some ? as_warning(std::move(finding)) : finding;
}

std::string describe_host_debug_info(const ModuleReport& module) {
    std::string known =
        share(module.files_with_debug_info, module.files_with_debug_info + module.files_without_debug_info);
    if (module.files_with_lines_only == 0) return known;
    return fmt::format("{} (lines only in {})", known, module.files_with_lines_only);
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
