#include "core/stack/user_code.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "core/binary/function_name.hpp"
#include "core/binary/generated_code.hpp"
#include "core/binary/toolchain.hpp"
#include "core/process/environment.hpp"
#include "core/process/proc.hpp"
#include "core/python/frames.hpp"
#include "core/python/sources.hpp"
#include "core/stack/handoffs.hpp"
#include "core/util/definitions.hpp"
#include "core/util/installed_packages.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

constexpr auto system_folders =
    std::to_array<std::string_view>({"/usr/include/", "/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", "/usr/local/cuda",
                                     "/usr/local/include/", "/rustc/", "/rust/deps/"});

// These are glue even when a copy lies inside the project.
constexpr auto foreign_folders = std::to_array<std::string_view>(
    {"/site-packages/", "/dist-packages/", "/lib/python3.", "/include/python3.", "/include/pybind11/",
     "/include/nanobind/", "/nanobind/src/", "/torch/include/", "/libtorch/include/", "/include/c++/", "/lib/gcc/",
     "/lib/clang/", "/sysroot/", "-linux/include/", "/tmpxft_", ".cudafe1.", "/.cargo/registry/", "/.cargo/git/",
     "/.rustup/"});

// For code with no debug info, names are all there is to go by.
constexpr auto foreign_names = std::to_array<std::string_view>(
    {"std::", "pybind11::", "nanobind::", "at::", "c10::", "torch::", "cuda", "libcudart", "__"});

bool is_foreign(const Path& file) {
    return starts_with_any(file.native(), system_folders) || contains_any(file.native(), foreign_folders);
}

// An environment inside the project, or in a home folder used as one, is not part of it.
bool lies_in(const Path& project, const Path& file) {
    for (Path folder = resolved(file).parent_path(); is_inside(folder, project) || folder == project;
         folder = folder.parent_path()) {
        if (folder == project) return true;
        if (is_folder(folder / "conda-meta") || is_file(folder / "pyvenv.cfg")) return false;
    }
    return false;
}

// A symbol cannot be taken apart for sure, and a generator's has no name in it. So the source says, if that agrees.
std::string name_in_cython(const Frame& frame) {
    const std::string& symbol = frame.function;
    if (symbol.starts_with("__pyx_pymod_exec_")) return "<module>";
    if (symbol.starts_with("__pyx_lambda_")) return "<lambda>";
    const auto around =
        python_definition_around(read_source_lines(frame.file).value_or(std::vector<std::string>{}), frame.line);
    return around && (contains(symbol, around->name) || symbol.starts_with("__pyx_gb_")) ? around->name : symbol;
}

// Empty if there is none, or it is not the user's.
Path script_in(const CoreFile& core) {
    DebugFileLocator debug_files({}, {}, [](const Finding& /*finding*/) {});
    Libraries libraries(no_process, debug_files);
    for (const auto& library : core.libraries()) libraries.insert(library.file, library.load_bias);
    const auto outcome = find_python_runtime(libraries, core);
    const auto* python = std::get_if<PythonRuntime>(&outcome);
    if (python == nullptr) return {};
    Path script;
    for (const auto& thread : read_thread_states(*python, core)) {
        for (const EvalLoop& loop : read_python_stack(python->layout, core, thread.second).loops) {
            for (const PythonFrame& frame : loop.frames) {
                if (frame.file.starts_with('/') && !is_foreign(frame.file)) script = frame.file;
            }
        }
    }
    return script;
}

// "<string>" is the file of `python -c`, but also of the launchers that torch.compile generates.
void mark_generated_python(std::vector<Frame>& frames) {
    const Frame* caller = nullptr;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        if (frame->language != Language::python) continue;
        if (frame->file == "<string>" && caller != nullptr &&
            contains(caller->file.native(), "/torch/_inductor/runtime/"))
            frame->user = false;
        caller = &*frame;
    }
}

}  // namespace

bool UserCode::is_interpreter(const Library& library) {
    return contains(library.path().native(), "/lib-dynload/") || library.find_export("Py_IsInitialized");
}

bool is_python_project(const Path& folder) {
    return is_file(folder / "setup.py") || is_file(folder / "pyproject.toml");
}

Path find_project(const Path& folder, const Path& root) {
    const Path home = Environment::current().get("HOME");
    for (Path at = folder; at != at.root_path() && at != home; at = at.parent_path()) {
        std::error_code ignored;
        const Path seen = through_root(root, at);
        if (is_python_project(seen) || std::filesystem::exists(seen / ".git", ignored)) return at;
    }
    return folder;
}

bool UserCode::claims(const Path& tail) const {
    return std::ranges::any_of(claimed_namesakes_of(tail), [&](const Path& file) { return has_tail(file, tail); });
}

std::vector<Path> UserCode::claimed() const {
    std::vector<Path> tails;
    for (const auto& entry : claimed_) tails.insert(tails.end(), entry.second.begin(), entry.second.end());
    return tails;
}

bool UserCode::owns(const Library& library) const {
    const Path& path = library.path();
    if (library.is_runtime()) return false;
    if (library.has_named_symbols() || is_named(path)) return true;
    const bool is_system = starts_with_any(path.native(), system_folders) && !installed_package_folder(path);
    if (is_system) return false;

    const DebugInfo* debug_info = library.debug_info();
    // A program that has Python built in.
    if (is_interpreter(library))
        return debug_info != nullptr && !contains(path.native(), "/lib-dynload/") &&
               !contains(path.filename().native(), "python") && is_in_project(path);
    return is_in_project(path) || was_installed_from_here(path) ||
           (debug_info != nullptr && debug_info->was_built_here());
}

bool UserCode::owns_source(const Path& file) const { return is_named(file) || is_in_project(file); }

bool UserCode::owns_source_in_library(const Path& file) const { return !is_foreign(file) || owns_source(file); }

std::vector<Path> UserCode::sources(const Path& tail) const {
    std::vector<Path> files;
    for_each_file_under(project_, [&](const Path& file) {
        const bool is_wanted = tail.empty()
                                   ? is_compiled_source(file) || is_cython_source(file) || file.extension() == ".py"
                                   : has_tail(file, tail);
        if (is_wanted && owns_source(file)) files.push_back(file);
    });
    return files;
}

void UserCode::mark(Stack& stack, const Libraries& libraries) const {
    std::map<std::tuple<const Library*, std::string, std::string>, bool> verdicts;  // Recursion repeats frames.
    bool may_be_launcher = true;
    for (Frame& frame : stack.frames) {
        if (frame.function.starts_with("__pyx_") && is_cython_source(frame.file))
            frame.function = name_in_cython(frame);
        const auto [verdict, is_new] =
            verdicts.try_emplace({frame.library.get(), frame.file, frame.file.empty() ? frame.function : ""});
        if (is_new) {
            verdict->second =
                frame.language == Language::python ? owns_python(frame.file, libraries) : owns_compiled(frame);
        }
        const bool is_stub = is_launch_stub(frame.function);
        const bool is_launcher =
            may_be_launcher && verdict->second && frame.library && frame.library->is_kernel_launcher_at(frame.pc);
        frame.user = verdict->second && !is_stub && !is_launcher && !is_generated_function(frame.function);
        may_be_launcher = is_stub;
    }
    mark_generated_python(stack.frames);
}

Stack UserCode::marked(Stack stack) const {
    mark(stack);
    return stack;
}

void UserCode::mark(Stack& stack) const {
    DebugFileLocator debug_files({}, {}, {});
    mark(stack, Libraries(no_process, debug_files));
}

const std::set<Path>& UserCode::claimed_namesakes_of(const Path& file) const {
    static const std::set<Path> none;
    const auto found = claimed_.find(file.filename());
    return found == claimed_.end() ? none : found->second;
}

bool UserCode::is_named(const Path& file) const {
    const auto matches = [&](const std::string& glob) {
        return fnmatch(glob.c_str(), file.c_str(), 0) == 0 || fnmatch(("*/" + glob).c_str(), file.c_str(), 0) == 0;
    };
    return std::ranges::any_of(globs_, matches) ||
           std::ranges::any_of(claimed_namesakes_of(file), [&](const Path& tail) { return has_tail(file, tail); });
}

bool UserCode::is_in_project(const Path& file) const {
    constexpr std::size_t most_remembered = 100'000;  // A program can make files without end.
    if (!file.is_absolute() || is_foreign(file)) return false;
    if (is_in_project_.size() > most_remembered) is_in_project_.clear();
    const auto [verdict, is_new] = is_in_project_.try_emplace(file);
    if (is_new) verdict->second = lies_in(project_, file);
    return verdict->second;
}

bool UserCode::was_installed_from_here(const Path& file) const {
    const auto package = installed_package_folder(file);
    if (!package) return false;
    const Path site = package->parent_path();
    const auto [entry, is_new] = local_installs_.try_emplace(site);
    if (is_new) entry->second = locally_installed_files(site);
    return entry->second.contains(file);
}

bool UserCode::owns_compiled(const Frame& frame) const {
    if (frame.library && is_interpreter(*frame.library) && !is_named(frame.library->path()) &&
        !frame.library->has_named_symbols())
        return !frame.file.empty() && owns_source(frame.file);
    if (frame.file.empty()) {
        if (!frame.library || !owns(*frame.library) || starts_with_any(frame.function, foreign_names)) return false;
        // Beside code that has debug info, it is from one of the user's objects that has none, unless it is the
        // compiler's.
        return frame.library->debug_info() == nullptr ||
               (!frame.function.empty() && !is_support_function(frame.function) &&
                frame.library_path != generated_code_name);
    }
    if (owns_source(frame.file)) return true;
    if (is_foreign(frame.file)) return false;
    return frame.library ? owns(*frame.library) : is_file(frame.file);  // A kernel has no library.
}

bool UserCode::owns_python(const Path& file, const Libraries& libraries) const {
    if (file == "<string>" || is_typed_python(file) || owns_source(file) || was_installed_from_here(file)) return true;
    const auto package = installed_package_folder(file);
    if (!package || libraries.loaded().empty()) return false;
    const Path folder = resolved(*package);
    return std::ranges::any_of(libraries.loaded(), [&](const LibraryPointer& library) {
        return is_inside(library->path(), folder) && owns(*library);
    });
}

UserCode user_code_for(const Target& target, const Path& folder, std::vector<std::string> globs) {
    UserCode user_code(find_project(folder), std::move(globs));
    if (target.kind == Target::Kind::script) user_code.claim(folder / target.words.front());
    return user_code;
}

UserCode user_code_of(ProcessId pid, std::vector<std::string> globs) {
    const Path folder = link_target(proc_path(pid, "cwd"));
    UserCode user_code(folder.is_absolute() ? find_project(folder, root_of(pid)) : Path(), std::move(globs));
    const std::string arguments = read_file(proc_path(pid, "cmdline")).value_or("");
    const auto words = split(arguments, '\0');
    const auto script = std::ranges::find_if(words, [](std::string_view word) { return word.ends_with(".py"); });
    if (script != words.end()) user_code.claim(folder / *script);
    return user_code;
}

UserCode user_code_of(const DebugTarget& dead, std::vector<std::string> globs) {
    const Path script = dead.host_core() != nullptr ? script_in(*dead.host_core()) : Path();
    return {find_project(script.empty() ? resolved(".") : script.parent_path()), std::move(globs)};
}

}  // namespace pycudadbg::core
