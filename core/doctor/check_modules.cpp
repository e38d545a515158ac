#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/binary/debug_file_locator.hpp"
#include "core/binary/debug_info.hpp"
#include "core/binary/module_report.hpp"
#include "core/build/project.hpp"
#include "core/build/staged_modules.hpp"
#include "core/build/store.hpp"
#include "core/doctor/checkup.hpp"
#include "core/util/installed_packages.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr const char* rebuild = "run `pycudadbg build` in its project";

class ModuleCheck {
public:
    ModuleCheck(const Path& project, const PythonSurvey& python, const GpuDriver& driver)
        : project_(project),
          python_(python),
          driver_(driver),
          debug_files_({}, project, [this](const Finding& finding) { findings.push_back(finding); }) {
        if (python.interpreter.empty()) return;
        const Store store(project, python.interpreter);
        const auto current = store.use_current();
        if (!current) {
            if (auto other = store.build_of_another_interpreter()) findings.push_back(std::move(*other));
            return;
        }
        if (auto stale = staleness_of(current->build, project)) {
            findings.push_back(std::move(*stale));
        } else {
            for (const auto& [name, file] : staged_libraries(current->build.modules)) debug_build_[name] = file->path();
        }
    }

    // `run` would load the debug build, so that comes first.
    void check_named(const std::string& name) {
        if (names_module_file(name)) return check(name, name);
        bool is_built = false;
        for (const auto& [module, file] : debug_build_) {
            if (module != name && !module.starts_with(name + '.')) continue;
            check_debug_build(module, file);
            is_built = true;
        }
        if (is_built) return;
        const auto found = python_.modules.find(name);
        const std::vector<Path> files = found == python_.modules.end() ? std::vector<Path>{} : found->second.libraries;
        for (const Path& file : files)
            check(files.size() == 1 ? name : relative_if_inside(file, project_).string(), file);
        if (!files.empty()) return;
        findings.push_back(error(
            "module.not-found",
            fmt::format("{} {}", name,
                        found == python_.modules.end() ? "cannot be looked up, as there is no working interpreter"
                                                       : found->second.problem),
            "give the import name of a compiled module or its package, or its file; --python chooses the environment"));
    }

    void check_projects_own() {
        for (const auto& [module, file] : debug_build_) check_debug_build(module, file);
        if (!debug_build_.empty()) return;
        if (project_ == "/" || project_ == Environment::current().get("HOME")) return;  // We are in no project.
        std::set<Path> files;
        for (const Path& site : python_.site_folders) files.merge(locally_installed_files(site, project_));
        for_each_file_under(project_, [&](const Path& file) {
            if (!is_inside(file, project_ / "build")) files.insert(file);
        });
        for (const Path& file : files) {
            if (is_extension_name(file)) check(relative_if_inside(file, project_), file);
        }
        if (!findings.empty() || !may_have_extensions(project_)) return;
        // Such as one for ctypes.
        for (const Path& file : files) {
            if (is_shared_library_name(file) && ElfFile::open(file)) check(relative_if_inside(file, project_), file);
        }
        if (!findings.empty()) return;
        findings.push_back(
            warning("module.not-found",
                    fmt::format("no extension of {} is installed, or lies in it outside build/", project_.string()),
                    "run `pycudadbg build`"));
    }

    std::vector<Finding> findings;

private:
    void check_debug_build(const std::string& module, const Path& file) { check("the debug build of " + module, file); }

    void check(const std::string& name, const Path& path) {
        const auto file = ElfFile::open(resolved(path));
        if (!file) {
            return findings.push_back(error("module.not-found", fmt::format("{} {}", path.string(), why_not_elf(path)),
                                            "name the module's .so file"));
        }
        const std::size_t before = findings.size();
        const auto debug_info = debug_files_.debug_info_for(file);
        const ModuleReport module = inspect_module(name, *file, debug_info ? &*debug_info : nullptr);
        if (auto lack = explain_lack_of_debug_info(module, rebuild)) findings.push_back(std::move(*lack));
        if (module.has_host_debug_info()) {
            check_options(module);
            check_sources(name, *file, *debug_info);
        }
        check_kernels(name, module.device);
        check_architectures(name, module.device);
        if (findings.size() > before) return;
        const Path& debug_file = debug_info->file().path();
        findings.push_back(ok(
            "module.ok", fmt::format("{} has debug info{} and is not optimised{}", name,
                                     debug_file == file->path() ? "" : " in " + debug_file.string(),
                                     module.device.with_debug_info > 0
                                         ? "; its kernels have -G, for " + join(architecture_names(module.device), ", ")
                                         : "")));
    }

    void check_options(const ModuleReport& module) {
        const int files = module.files_with_debug_info + module.files_without_debug_info;
        if (module.optimized_files > 0) {
            findings.push_back(
                warning("module.optimized",
                        fmt::format("{} is optimised ({} of {} files), so lines will jump and variables be missing",
                                    module.name, module.optimized_files, files),
                        rebuild));
        }
        if (module.files_with_lines_only > 0) {
            findings.push_back(warning("module.lines-only",
                                       fmt::format("{} has lines but no variables ({} of {} files), as after -g1",
                                                   module.name, module.files_with_lines_only, files),
                                       rebuild));
        }
    }

    void check_sources(const std::string& name, const ElfFile& file, const DebugInfo& debug_info) {
        std::vector<std::string> missing;
        for (const Path& source : compiled_sources(debug_info)) {
            if (!is_file(source)) missing.push_back(source);
        }
        if (!missing.empty()) {
            findings.push_back(
                warning("module.sources-missing",
                        fmt::format("{} was built from files that are not there: {}", name, first_few(missing)),
                        fmt::format("put them back, or {}", rebuild)));
        }
        std::vector<std::string> newer;
        std::error_code absent;
        const auto built = std::filesystem::last_write_time(file.path(), absent);
        for (const Path& source : debug_info.sources()) {
            const bool is_users = !source.native().starts_with("/usr/") && !installed_package_folder(source);
            if (is_users && source.is_absolute() && std::filesystem::last_write_time(source, absent) > built)
                newer.push_back(relative_if_inside(source, project_));
        }
        if (!newer.empty())
            findings.push_back(
                warning("module.stale", fmt::format("{} is older than {}", name, first_few(newer)), rebuild));
    }

    void check_kernels(const std::string& name, const DeviceSummary& device) {
        const int without = device.with_lines_only + device.with_neither;
        if (without > 0) {
            findings.push_back(warning(
                "module.no-device-debug",
                fmt::format("{} kernels of {} were built without -G{}", device.with_debug_info > 0 ? "some" : "the",
                            name, device.with_neither == 0 ? "; -lineinfo gives lines, but no variables" : ""),
                rebuild));
        }
    }

    // A module may mean some of its files for other GPUs, so it is an error only if none of them can run.
    void check_architectures(const std::string& name, const DeviceSummary& device) {
        std::set<int> judged;
        for (const Gpu& gpu : driver_.gpus) {
            if (gpu.architecture == 0 || !judged.insert(gpu.architecture).second) continue;
            DeviceSummary unfit;
            bool needs_ptx = false;
            for (const auto& targets : device.targets) {
                // Machine code is first, and is what the driver prefers.
                const auto usable = std::ranges::find_if(
                    targets, [&](const DeviceTarget& target) { return target.runs_on(gpu.architecture); });
                if (usable == targets.end()) unfit.targets.push_back(targets);
                needs_ptx = needs_ptx || (usable != targets.end() && usable->is_ptx);
            }
            const std::string remedy =
                fmt::format("rebuild it with TORCH_CUDA_ARCH_LIST={0}.{1}, or CUDAARCHS={0}{1} for CMake",
                            gpu.architecture / 10, gpu.architecture % 10);
            if (needs_ptx) check_ptx_version(name, device.ptx_version, gpu, remedy);
            if (unfit.targets.empty()) continue;
            const bool is_all = unfit.targets.size() == device.targets.size();
            const std::string what =
                is_all ? name
                       : fmt::format("part of {} ({} of {} files)", name, unfit.targets.size(), device.targets.size());
            const Finding finding =
                error("module.wrong-gpu-arch",
                      fmt::format("{} is built for {}, and cannot run on the {} (sm_{})", what,
                                  join(architecture_names(unfit), ", "), gpu.name, gpu.architecture),
                      remedy);
            findings.push_back(is_all ? finding : as_warning(finding));
        }
    }

    void check_ptx_version(const std::string& name, int version, const Gpu& gpu, const std::string& remedy) {
        const auto newest = driver_.newest_ptx();
        if (!newest || version <= *newest) return;
        findings.push_back(warning(
            "cuda.version-mismatch",
            fmt::format("on the {}, {} needs its PTX {}.{} compiled, but driver {} knows only up to {}.{}", gpu.name,
                        name, version / 10, version % 10, driver_.version, *newest / 10, *newest % 10),
            "update the driver, or " + remedy));
    }

    const Path& project_;
    const PythonSurvey& python_;
    const GpuDriver& driver_;
    DebugFileLocator debug_files_;
    std::map<std::string, Path> debug_build_;
};

}  // namespace

std::vector<Finding> check_modules(const std::vector<std::string>& wanted, const Path& project,
                                   const PythonSurvey& python, const GpuDriver& driver) {
    ModuleCheck check(project, python, driver);
    for (const std::string& name : wanted) check.check_named(name);
    if (wanted.empty()) check.check_projects_own();
    return std::move(check.findings);
}

}  // namespace pycudadbg::core
