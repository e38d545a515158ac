#include "core/launch/load_check.hpp"

#include <fmt/core.h>

#include "core/build/staged_modules.hpp"
#include "core/process/proc.hpp"
#include "core/util/installed_packages.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// Without an ABI tag or a version.
std::string bare_name_of(const Path& library) {
    const std::string name = library.filename();
    return name.substr(0, name.find('.'));
}

bool is_package_folder(const Path& folder) { return is_file(folder / "__init__.py"); }

}  // namespace

LoadCheck::LoadCheck(const DebugBuild& build, BuildListener listener)
    : build_(build),
      listener_(std::move(listener)),
      interpreter_(read_file(build.modules / ".interpreter").value_or("")) {
    for (const auto& [name, file] : staged_libraries(build.modules))
        modules_.push_back({name, file->path(), file->has_debug_info()});
}

void LoadCheck::on_python_started(ProcessId pid) {
    if (Path other = other_interpreter_of(pid); other.empty()) {
        has_seen_own_interpreter_ = true;
    } else {
        last_other_interpreter_ = std::move(other);
    }
}

void LoadCheck::on_library_opened(ProcessId pid, const Path& library) {
    for (const Module& module : modules_) {
        if (library == module.file && told_of_.insert(library).second) {
            listener_(Message{module.has_debug_info
                                  ? fmt::format("Using the debug build of {}\n", module.name)
                                  : fmt::format("Using {} as it was built, with no debug info\n", module.name)});
        }
        if (!is_copy_of(module, library) || !told_of_.insert(library).second) continue;
        if (const Path other = other_interpreter_of(pid); !other.empty()) {
            listener_(for_other_interpreter(other, "which has loaded " + library.string()));
        } else {
            listener_(warning(
                "module.other-copy",
                fmt::format("the program has loaded {}, not the debug build of {}", library.string(), module.name),
                "load it from its place in the package, or build that copy with `pycudadbg build -- COMMAND`"));
        }
    }
}

void LoadCheck::on_exit() const {
    if (told_of_.empty() && !has_seen_own_interpreter_ && !last_other_interpreter_.empty())
        listener_(for_other_interpreter(last_other_interpreter_, "which was not seen to load it"));
}

bool LoadCheck::is_copy_of(const Module& module, const Path& library) const {
    if (!module.has_debug_info || is_inside(library, build_.modules) ||
        bare_name_of(library) != bare_name_of(module.file))
        return false;
    if (bare_name_of(library).starts_with("lib")) return true;
    // Inside another package, as with torch._C, the same name is another module.
    Path folder = library.parent_path();
    Path package = module.file.parent_path();
    for (; package != build_.modules && package.filename() == folder.filename(); package = package.parent_path())
        folder = folder.parent_path();
    const bool is_in_build_folder = is_inside(library, build_.project) && !installed_package_folder(library);
    return !is_package_folder(folder) && (package == build_.modules || is_in_build_folder);
}

Path LoadCheck::other_interpreter_of(ProcessId pid) const {
    const Path program = link_target(proc_path(pid, "exe"));
    if (interpreter_.empty() || program == interpreter_) return {};
    // The name that it was started by keeps its environment.
    const std::string words = read_file(proc_path(pid, "cmdline")).value_or("");
    const Path started_as = words.substr(0, words.find('\0'));
    return started_as.is_absolute() && resolved(started_as) == program ? started_as : program;
}

Finding LoadCheck::for_other_interpreter(const Path& other, std::string_view outcome) const {
    return warning("module.other-interpreter",
                   fmt::format("the debug build is for {}, but the command has started {}, {}", build_.python.string(),
                               other.string(), outcome),
                   fmt::format("give `run` the options --build --python {}", shell_quote(other.native())));
}

}  // namespace pycudadbg::core
