#include "gdb/never_hit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/binary/symbol_table.hpp"
#include "core/text.hpp"
#include "gdb/agent.hpp"

namespace pycudadbg::gdb {
namespace {

using core::Library;
using core::Path;

struct Reason {
    std::string cause;
    std::string remedy;
};

class Inquiry {
public:
    Inquiry(const Breakpoint& breakpoint, const RunHistory& history, const core::UserCode& user_code)
        : breakpoint_(breakpoint), location_(breakpoint.location), history_(history), user_code_(user_code) {
        core::for_each_file_under(user_code.project(), [&](const Path& file) { project_files_.push_back(file); });
    }

    // From the most certain reason to the least.
    [[nodiscard]] Reason reason() const {
        if (breakpoint_.has_bad_condition) {
            return {fmt::format("`{}` is not a valid expression there", location_.condition), "correct the condition"};
        }
        if (breakpoint_.binding != Breakpoint::Binding::none) return never_ran();
        if (is_python_file(location_.file)) return python_never_bound();
        if (const Library* library = find([&](const Library& candidate) { return has_code(candidate); })) {
            return has_no_code_in(*library);
        }
        if (const Library* library = find([&](const Library& candidate) { return was_compiled_into(candidate); })) {
            return lacks_debug_info(fmt::format("{} has no debug info", library->path().string()));
        }
        if (const auto library = unloaded_library()) {
            return never_loaded(fmt::format("it is in {}, which was never loaded", library->string()));
        }
        if (auto reason = misspelt_file()) return *reason;
        const auto has_namesake = [&](const Library& candidate) {
            return user_code_.owns(candidate) && !source_in(candidate, location_.file.filename()).empty();
        };
        if (const Library* library = find(has_namesake)) {
            return {fmt::format("no loaded library was built from that path, but {} was built from {}",
                                library->path().string(), source_in(*library, location_.file.filename()).string()),
                    "if that is the same file, give only its name"};
        }
        if (const Library* library = find([&](const Library& candidate) { return is_blind(candidate); })) {
            return lacks_debug_info(fmt::format("no debug info mentions it, and your library {} has no debug info",
                                                library->path().string()));
        }
        if (!location_.file.empty()) return never_loaded("the library that is built from that file was never loaded");
        return never_loaded(
            "no loaded library has a function of that name, and no such Python function ran (outside your code, the "
            "name must be in full)");
    }

private:
    template <class Predicate>
    [[nodiscard]] const Library* find(Predicate predicate) const {
        const auto found =
            std::ranges::find_if(history_.libraries, [&](const auto& library) { return predicate(*library); });
        return found == history_.libraries.end() ? nullptr : found->get();
    }

    [[nodiscard]] bool defines_function(const core::ElfFile& file) const {
        const std::string wanted = core::short_function_name(location_.function);
        return std::ranges::any_of(core::functions_named_like(file, wanted), [&](const std::string& name) {
            return name == wanted || name.ends_with("::" + wanted);
        });
    }

    [[nodiscard]] bool has_code(const Library& library) const {
        if (location_.file.empty()) return user_code_.owns(library) && defines_function(library.symbol_file());
        return library.debug_info() != nullptr && library.debug_info()->has_source(location_.file);
    }

    // The first source of the library that ends in `tail`, or empty.
    static Path source_in(const Library& library, const Path& tail) {
        if (tail.empty() || library.debug_info() == nullptr || !library.debug_info()->has_source(tail)) return {};
        return *std::ranges::find_if(library.debug_info()->sources(),
                                     [&](const Path& source) { return core::has_tail(source, tail); });
    }

    [[nodiscard]] bool is_older_than_source(const Library& library) const {
        std::error_code missing;
        const auto edited = std::filesystem::last_write_time(source_in(library, location_.file), missing);
        return !missing && edited > std::filesystem::last_write_time(library.path(), missing) && !missing;
    }

    [[nodiscard]] bool is_blind(const Library& library) const {
        return library.debug_info() == nullptr && user_code_.owns(library);
    }

    [[nodiscard]] bool was_compiled_into(const Library& library) const {
        if (location_.file.empty() || !user_code_.owns(library)) return false;
        // nvcc compiles scale.cu as tmpxft_..._scale.cudafe1.cpp.
        const std::string through_nvcc = location_.file.stem().string() + ".cudafe1.";
        return std::ranges::any_of(core::compiled_file_names(library.symbol_file()),
                                   [&](const std::string& name) {
                                       return name == location_.file.filename() || core::contains(name, through_nvcc);
                                   }) &&
               (library.debug_info() == nullptr || location_.file == location_.file.filename());
    }

    [[nodiscard]] Reason never_ran() const {
        if (breakpoint_.was_dropped) {
            return {"it had not been reached when the commands ran out and --batch dropped it", "add `-x continue`"};
        }
        if (breakpoint_.ignores_hits) return {"it was not reached more often than `ignore` skips", "ignore fewer hits"};
        if (const Library* library = find([&](const Library& candidate) { return is_older_than_source(candidate); })) {
            return {fmt::format("the file was changed after {} was built, so its lines may have moved",
                                library->path().string()),
                    "rebuild it"};
        }
        const std::string_view what = location_.line > 0 ? "that line" : "that function";
        const std::string_view when = history_.was_cut_short ? "had not run yet" : "never ran";
        return {fmt::format("{} {}{}", what, when, location_.condition.empty() ? "" : " with the condition true"),
                with_other_processes("check that the program takes this path")};
    }

    [[nodiscard]] Reason python_never_bound() const {
        if (!history_.controlled_python) {
            const core::Finding why = python_is_not_controlled("it could not be set").finding();
            return {why.cause, why.remedy};
        }
        const auto is_it = [&](const Path& file) { return core::has_tail(file, location_.file); };
        const auto found = std::ranges::find_if(project_files_, is_it);
        const auto lines = core::read_source_lines(found != project_files_.end() ? *found : location_.file);
        if (lines && std::ssize(*lines) < location_.line)
            return {fmt::format("the file has only {} lines", lines->size()), "check the line number"};
        if (lines) return never_ran();
        std::vector<std::string> names(project_files_.size());
        std::ranges::transform(project_files_, names.begin(), &Path::filename);
        const auto name = core::nearest(location_.file.filename().native(), names);
        return {"there is no such file in the project, and no code of that place ran",
                name ? fmt::format("did you mean {}?", *name) : with_other_processes("check its name")};
    }

    [[nodiscard]] Reason has_no_code_in(const Library& library) const {
        const auto device_code = library.device_code();
        const bool may_be_on_device =
            device_code != core::DeviceCode::none && (location_.file.empty() || location_.file.extension() != ".cpp");
        const auto lines = core::read_source_lines(source_in(library, location_.file));
        if (lines && std::ssize(*lines) < location_.line) {
            return {fmt::format("the file has only {} lines", lines->size()), "check the line number"};
        }
        if (may_be_on_device && device_code == core::DeviceCode::optimized) {
            return {fmt::format("it is not in host code, and the kernels of {} were built without -G",
                                library.path().string()),
                    "add --build, or rebuild from clean with `-g -G` for nvcc"};
        }
        if (may_be_on_device && !history_.had_cuda_debugger) {
            return {"it is not in host code, and gdb cannot stop in a kernel",
                    "on a machine with a GPU, use `--debugger cuda-gdb`"};
        }
        if (may_be_on_device || breakpoint_.was_dropped || is_older_than_source(library)) return never_ran();
        if (location_.line == 0) {
            return {fmt::format("the debugger found no such function in {}", library.path().string()),
                    "check its name and signature; after -gsplit-dwarf, the .dwo files must still be there"};
        }
        return {fmt::format("{} has no code there", library.path().string()),
                "choose another line; if this one should have code, rebuild with -O0"};
    }

    [[nodiscard]] std::optional<Path> unloaded_library() const {
        for (const Path& path : project_files_) {
            const auto file = core::is_shared_library_name(path) ? core::ElfFile::open(path) : nullptr;
            const auto is_namesake = [&](const Library& loaded) { return loaded.path().filename() == path.filename(); };
            if (!file || find(is_namesake) != nullptr) continue;
            if (location_.file.empty() ? defines_function(*file) : core::DebugInfo(file).has_source(location_.file)) {
                return path;
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Reason> misspelt_file() const {
        const auto is_it = [&](const Path& file) { return core::has_tail(file, location_.file); };
        if (location_.file.empty() || core::is_file(location_.file) || std::ranges::any_of(project_files_, is_it)) {
            return std::nullopt;
        }
        std::vector<Path> known;
        for (const auto& library : history_.libraries) {
            if (library->debug_info() == nullptr || !user_code_.owns(*library)) continue;
            std::ranges::copy(library->debug_info()->sources(), std::back_inserter(known));
        }
        std::ranges::copy_if(project_files_, std::back_inserter(known), core::is_compiled_source);
        std::vector<std::string> names(known.size());
        std::ranges::transform(known, names.begin(), &Path::filename);

        const std::string cause = "there is no such file in the project or in any loaded library";
        if (const auto name = core::nearest(location_.file.filename().native(), names)) {
            const Path& path = known[static_cast<std::size_t>(std::ranges::find(names, *name) - names.begin())];
            return Reason{cause, fmt::format("did you mean {}?", path.string())};
        }
        if (find([&](const Library& library) { return is_blind(library); }) != nullptr) return std::nullopt;
        return Reason{cause, with_other_processes("check its name, and that the program loads its library")};
    }

    static Reason lacks_debug_info(std::string cause) {
        return {std::move(cause),
                "add --build, or run your own build as `pycudadbg build -- COMMAND`, or name an unstripped copy with "
                "--symbols"};
    }

    [[nodiscard]] Reason never_loaded(std::string cause) const {
        if (history_.was_cut_short) cause += " so far";
        return {std::move(cause), with_other_processes("check that the program imports it, and imports this copy")};
    }

    [[nodiscard]] std::string with_other_processes(std::string_view remedy) const {
        if (history_.other_pythons == 0) return std::string(remedy);
        return fmt::format(
            "{}; it may have run in a Python process that was not followed ({} in all), as it was another rank or "
            "started during an expression",
            remedy, history_.other_pythons);
    }

    const Breakpoint& breakpoint_;
    const Location& location_;
    const RunHistory& history_;
    const core::UserCode& user_code_;
    std::vector<Path> project_files_;
};

}  // namespace

std::string explain_unbound(const Breakpoint& breakpoint, const RunHistory& history, const core::UserCode& user_code) {
    const Reason reason = Inquiry(breakpoint, history, user_code).reason();
    return fmt::format("{}: {}", reason.cause, reason.remedy);
}

core::Finding explain_never_hit(const Breakpoint& breakpoint, const RunHistory& history,
                                const core::UserCode& user_code) {
    const Reason reason = Inquiry(breakpoint, history, user_code).reason();
    return core::warning("breakpoint.never-hit",
                         fmt::format("{} was never hit: {}", describe(breakpoint), reason.cause), reason.remedy);
}

}  // namespace pycudadbg::gdb
