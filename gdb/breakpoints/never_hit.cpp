// Each cause says only what was seen. That a library was "never loaded" is known only if it was found on disk.
#include "gdb/breakpoints/never_hit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/binary/module_report.hpp"
#include "core/binary/symbol_table.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/symbols/spellings.hpp"

namespace pycudadbg::gdb {
namespace {

using core::Library;
using core::Path;

struct Reason {
    std::string cause;
    std::string remedy;
};

// What runs a Python function by compiling it, so that the interpreter does not.
struct JitCompiler {
    std::string_view library;  // The start of a file's name.
    std::string_view name;
    std::string_view off_switch;
};
constexpr auto jit_compilers = std::to_array<JitCompiler>({
    {"libllvmlite.", "Numba", "NUMBA_DISABLE_JIT=1"},
    {"libtriton.", "Triton", "TRITON_INTERPRET=1"},
    {"libtorch_python.", "torch.compile", "TORCH_COMPILE_DISABLE=1"},
    {"libtorch_python.", "TorchScript", "PYTORCH_JIT=0"},
});

bool is_header(const Path& file) {
    static constexpr auto extensions =
        std::to_array<std::string_view>({".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl", ".ipp", ".tpp", ".tcc"});
    return std::ranges::count(extensions, file.extension().native()) > 0;
}

// The first source of the library that ends in `tail`, or empty.
Path source_in(const Library& library, const Path& tail) {
    if (tail.empty() || library.debug_info() == nullptr) return {};
    const auto sources = library.debug_info()->sources_ending_in(tail);
    return sources.empty() ? Path() : sources.front().path;
}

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
        if (const auto& obstacle = breakpoint_.obstacle; obstacle && !breakpoint_.was_dropped)
            return {core::replace_all(obstacle->cause, describe(breakpoint_), "it"), obstacle->remedy};
        if (breakpoint_.binding != Breakpoint::Binding::none) return never_ran();
        if (history_.replay == RunHistory::Replay::rebuilt)
            return {"the replayed kernel has no code there", "choose a line or a function that it runs"};
        if (history_.replay == RunHistory::Replay::as_captured)
            return {"the captured kernel has no code there, or no debug info",
                    "choose a line that it runs, and use --build"};
        if (is_python_file(location_.file)) return python_never_bound();
        if (const Library* library = find(&Inquiry::has_code)) return unbound_in(*library);
        if (const Library* library = find(&Inquiry::has_it_without_debug_info)) return hidden_in(*library);
        if (const Library* library = find(&Inquiry::was_generated_from_it)) {
            return {fmt::format("the debug info of {} has the lines of the generated C, not of that file",
                                library->path().string()),
                    "run it with --build, which gives it those of Cython's source"};
        }
        if (auto reason = in_library_on_disk()) return *reason;
        if (auto reason = misspelt_file()) return *reason;
        if (const Library* library = find(&Inquiry::has_namesake)) {
            return {fmt::format("no debug info mentions that path, but {} was built from {}", library->path().string(),
                                source_in(*library, location_.file.filename()).string()),
                    "if that is the same file, give only its name"};
        }
        if (const Library* library = find(&Inquiry::lacks_debug_info)) {
            const Reason lack = *lack_of_debug_info(*library);
            return {"no debug info mentions it, and " + lack.cause, lack.remedy};
        }
        if (!location_.file.empty()) {
            return not_loaded("no loaded library has debug info that mentions that file",
                              ", and that it is built with -g");
        }
        return with_jit_compilers(
            not_loaded("no loaded library has a function of that name among its symbols, and the interpreter ran none "
                       "(outside your code, the name must be in full)"));
    }

private:
    template <class Predicate>
    [[nodiscard]] const Library* find_library(Predicate predicate) const {
        const auto found =
            std::ranges::find_if(history_.libraries, [&](const auto& library) { return predicate(*library); });
        return found == history_.libraries.end() ? nullptr : found->get();
    }

    [[nodiscard]] const Library* find(bool (Inquiry::*test)(const Library&) const) const {
        return find_library([&](const Library& library) { return (this->*test)(library); });
    }

    [[nodiscard]] const core::ModuleReport& report_on(const Library& library) const {
        const auto [entry, is_new] = reports_.try_emplace(&library);
        if (is_new) entry->second = core::inspect_module(library.path(), library.file(), library.debug_info());
        return entry->second;
    }

    [[nodiscard]] std::optional<Reason> lack_of_debug_info(const Library& library) const {
        const auto lack = core::explain_lack_of_debug_info(
            report_on(library),
            "add --build, or run your own build as `pycudadbg build -- COMMAND`, or name an unstripped copy with "
            "--symbols");
        return lack ? std::optional(Reason{lack->cause, lack->remedy}) : std::nullopt;
    }

    [[nodiscard]] bool lacks_debug_info(const Library& library) const {
        return user_code_.owns(library) && lack_of_debug_info(library);
    }

    [[nodiscard]] bool defines_function(const core::ElfFile& file) const {
        const std::string wanted = plain_function_name(location_);
        return std::ranges::any_of(core::functions_named_like(file, wanted), [&](const std::string& name) {
            return name == wanted || name.ends_with("::" + wanted);
        });
    }

    [[nodiscard]] bool has_code(const Library& library) const {
        if (location_.file.empty()) return user_code_.owns(library) && defines_function(library.symbol_file());
        return !source_in(library, location_.file).empty();
    }

    [[nodiscard]] bool has_it_without_debug_info(const Library& library) const {
        return user_code_.owns(library) &&
               std::ranges::count(report_on(library).bare_sources, location_.file.filename().native()) > 0;
    }

    [[nodiscard]] bool has_namesake(const Library& library) const {
        return user_code_.owns(library) && !source_in(library, location_.file.filename()).empty();
    }

    [[nodiscard]] bool was_generated_from_it(const Library& library) const {
        const std::string stem = location_.file.stem();
        return location_.file.extension() == ".pyx" && user_code_.owns(library) &&
               !(source_in(library, stem + ".c").empty() && source_in(library, stem + ".cpp").empty());
    }

    // As Cython and mypyc make of a .py file.
    [[nodiscard]] bool is_compiled_form(const Library& library) const {
        return is_python_file(location_.file) && user_code_.owns(library) &&
               core::exported_address(library.file(), "PyInit_" + location_.file.stem().string());
    }

    [[nodiscard]] bool is_older_than_source(const Library& library) const {
        const Path source = source_in(library, location_.file);
        std::error_code missing;
        const auto edited = std::filesystem::last_write_time(source, missing);
        return source.is_absolute() && !missing && edited > std::filesystem::last_write_time(library.path(), missing) &&
               !missing;
    }

    [[nodiscard]] bool has_it_optimized(const Library& library) const {
        if (!has_code(library) || report_on(library).optimized_files == 0) return false;
        const auto units = library.debug_info()->units();
        const auto own = std::ranges::find(units, source_in(library, location_.file), &core::DebugInfo::Unit::source);
        return own == units.end() || own->quality == core::DebugInfo::Quality::optimized;
    }

    [[nodiscard]] bool may_be_on_device(const Library& library) const {
        return library.device_code() != core::DeviceCode::none &&
               (location_.file.empty() || core::is_cuda_source(location_.file) || is_header(location_.file));
    }

    // Why a kernel of the library could have run without a stop.
    [[nodiscard]] std::optional<Reason> unseen_on_device(const Library& library) const {
        if (!may_be_on_device(library)) return std::nullopt;
        const core::DeviceSummary& device = report_on(library).device;
        const bool has_some = device.with_debug_info > 0;
        if (has_some && !history_.had_cuda_debugger)
            return Reason{"gdb cannot stop in a kernel", "on a machine with a GPU, use `--debugger cuda-gdb`"};
        if (device.with_lines_only + device.with_neither == 0) return std::nullopt;
        return Reason{
            fmt::format("{} kernels of {} were built without -G", has_some ? "some" : "the", library.path().string()),
            "add --build, or rebuild from clean with `-g -G` for nvcc"};
    }

    [[nodiscard]] Reason never_ran() const {
        if (breakpoint_.was_dropped) {
            return {"it had not been reached when the commands ran out and --batch dropped it", "add `-x continue`"};
        }
        if (breakpoint_.ignores_hits) return {"it was not reached more often than `ignore` skips", "ignore fewer hits"};
        if (const Library* library = find(&Inquiry::is_older_than_source)) {
            return {fmt::format("the file was changed after {} was built, so its lines may have moved",
                                library->path().string()),
                    "rebuild it"};
        }
        const std::string remedy = with_other_processes("check that the program takes this path");
        const auto binding = breakpoint_.binding;
        if (binding == Breakpoint::Binding::python ||
            (binding == Breakpoint::Binding::none && is_python_file(location_.file))) {
            if (const Library* library = find(&Inquiry::is_compiled_form)) {
                return {fmt::format("the program imported {}, which is a compiled module of that name",
                                    library->path().string()),
                        "remove that, so that the .py file is imported"};
            }
            if (is_in_followed_kernel())
                return {"it is in a kernel's code, and no kernel that has that line was launched", remedy};
            if (!loaded_jit_compilers().empty()) return with_jit_compilers({not_reached("by the interpreter"), remedy});
            return {never_ran_text() + " in the interpreter", remedy};
        }
        if (auto reason = may_have_run_unseen()) return *reason;
        return {never_ran_text(), remedy};
    }

    // A line can have more code than that in which its breakpoint was.
    [[nodiscard]] std::optional<Reason> may_have_run_unseen() const {
        const Library* holder = find(&Inquiry::has_code);
        if (holder != nullptr && breakpoint_.binding != Breakpoint::Binding::device) {
            if (const auto unseen = unseen_on_device(*holder))
                return Reason{fmt::format("{}, and {}", not_reached("in host code"), unseen->cause), unseen->remedy};
        }
        if (const Library* library = find(&Inquiry::has_it_optimized)) {
            return Reason{fmt::format("{}, but {} is optimised, so its work may have been done elsewhere",
                                      not_reached(""), library->path().string()),
                          "add --build, or rebuild it with -O0"};
        }
        const Library* blind = is_header(location_.file) ? find(&Inquiry::lacks_debug_info) : nullptr;
        if (blind == nullptr) return std::nullopt;
        const Reason lack = *lack_of_debug_info(*blind);
        return Reason{fmt::format("{}, and {}", not_reached("in code with debug info"), lack.cause), lack.remedy};
    }

    [[nodiscard]] std::string not_reached(std::string_view where) const {
        return fmt::format("it {}{}{}{}", history_.was_cut_short ? "had not been reached" : "was not reached",
                           where.empty() ? "" : " ", where, provisos());
    }

    [[nodiscard]] std::string never_ran_text() const {
        const bool is_intermittent = history_.intermittent.contains(breakpoint_.number);
        const std::string_view when = is_intermittent          ? "did not run"
                                      : history_.was_cut_short ? "had not run yet"
                                                               : "never ran";
        return fmt::format("that {} {}{}", location_.line > 0 ? "line" : "function", when, provisos());
    }

    [[nodiscard]] std::string provisos() const {
        return fmt::format("{}{}", location_.condition.empty() ? "" : " with the condition true",
                           history_.intermittent.contains(breakpoint_.number) ? " while the breakpoint was on" : "");
    }

    [[nodiscard]] std::vector<JitCompiler> loaded_jit_compilers() const {
        std::vector<JitCompiler> loaded;
        std::ranges::copy_if(jit_compilers, std::back_inserter(loaded), [&](const JitCompiler& compiler) {
            return !history_.followed_systems.contains(std::string(compiler.name)) &&
                   find_library([&](const Library& library) {
                       return library.path().filename().native().starts_with(compiler.library);
                   }) != nullptr;
        });
        return loaded;
    }

    [[nodiscard]] Reason with_jit_compilers(Reason reason) const {
        std::vector<std::string_view> names;
        std::vector<std::string_view> switches;
        for (const JitCompiler& compiler : loaded_jit_compilers()) {
            names.push_back(compiler.name);
            switches.push_back(compiler.off_switch);
        }
        if (names.empty()) return reason;
        reason.cause +=
            fmt::format("; it may have run as code that {} compiled at run time", core::join(names, " or "));
        reason.remedy +=
            fmt::format("; to stop in such code, have it interpreted with {}", core::join(switches, " or "));
        return reason;
    }

    [[nodiscard]] std::optional<Reason> beyond_the_end(const Path& file) const {
        const auto lines = file.is_absolute() ? core::read_source_lines(file) : std::nullopt;
        if (!lines || std::ssize(*lines) >= location_.line) return std::nullopt;
        return Reason{fmt::format("the file has only {} lines", lines->size()), "check the line number"};
    }

    [[nodiscard]] Path python_file() const {
        const auto is_it = [&](const Path& file) { return core::has_tail(file, location_.file); };
        const auto found = std::ranges::find_if(project_files_, is_it);
        return found != project_files_.end() ? *found : core::resolved(location_.file);
    }

    [[nodiscard]] bool is_in_followed_kernel() const {
        const std::string decorators = core::decorators_around(python_file(), location_.line);
        const auto is_there = [&](const std::string& mark) { return core::contains(decorators, mark); };
        return std::ranges::any_of(history_.followed_systems,
                                   [&](const auto& system) { return std::ranges::any_of(system.second, is_there); });
    }

    [[nodiscard]] Reason python_never_bound() const {
        if (history_.awaited_agent)
            return {"the agent had not started, which it does when the process next runs Python",
                    "stay attached for longer"};
        if (!history_.controlled_python) {
            const core::Finding why = python_is_not_controlled("it could not be set").finding();
            return {why.cause, why.remedy};
        }
        const Path file = python_file();
        if (core::code_string_around(file, location_.line).contains(location_.line)) {
            if (!history_.had_cuda_debugger)
                return {"it is in a string of C++, and gdb cannot stop in a kernel", "use `--debugger cuda-gdb`"};
            return {"it is in a string of C++, and no code was launched that is known to be from there",
                    "check that it is compiled by CuPy, NVRTC or load_inline, with most of its lines unchanged; or "
                    "break on its function's name"};
        }
        if (core::is_file(file)) return beyond_the_end(file).value_or(never_ran());
        std::vector<std::string> names(project_files_.size());
        std::ranges::transform(project_files_, names.begin(), &Path::filename);
        const auto name = core::nearest(location_.file.filename().native(), names);
        return {"there is no such file in the project, and the interpreter ran no code of that place",
                name ? fmt::format("did you mean {}?", *name) : with_other_processes("check its name")};
    }

    // The library has the file or the function, and yet the debugger found no place for the breakpoint.
    [[nodiscard]] Reason unbound_in(const Library& library) const {
        if (auto reason = beyond_the_end(source_in(library, location_.file))) return *reason;
        if (!report_on(library).missing_debug_files.empty()) {
            if (auto lack = lack_of_debug_info(library)) return *lack;
        }
        if (const auto unseen = unseen_on_device(library))
            return {"it is not in host code, and " + unseen->cause, unseen->remedy};
        if (may_be_on_device(library) || breakpoint_.was_dropped || is_older_than_source(library)) return never_ran();
        if (location_.line == 0) {
            return {fmt::format("the debugger found no such function in {}", library.path().string()),
                    "check its name and signature"};
        }
        const auto has_line = [&](const Library& each) {
            return has_code(each) && each.debug_info()->first_line_from(location_.file, location_.line).has_value();
        };
        if (const Library* holder = find_library(has_line)) {
            return {fmt::format("{} has code there, but the debugger did not find it", holder->path().string()),
                    "it may be too old for this compiler's debug info: choose another with --debugger"};
        }
        if (const auto lack = is_header(location_.file) ? lack_of_debug_info(library) : std::nullopt)
            return {"no debug info has code for that line, and " + lack->cause, lack->remedy};
        return {fmt::format("{} has no code there", library.path().string()),
                "choose another line; if this one should have code, rebuild with -O0"};
    }

    // nvcc's -G gives kernels debug info even if the host code has none.
    [[nodiscard]] Reason hidden_in(const Library& library) const {
        Reason lack = *lack_of_debug_info(library);
        if (!may_be_on_device(library) || report_on(library).device.with_debug_info == 0) return lack;
        const auto unseen = unseen_on_device(library);
        lack.cause += fmt::format(" on the host, and {}", unseen ? unseen->cause : not_reached("in a kernel"));
        return lack;
    }

    [[nodiscard]] std::optional<Reason> in_library_on_disk() const {
        for (const Path& path : project_files_) {
            const auto file = core::is_shared_library_name(path) ? core::ElfFile::open(path) : nullptr;
            if (!file) continue;
            if (location_.file.empty() ? !defines_function(*file) : !core::DebugInfo(file).has_source(location_.file))
                continue;
            const Library* copy = find_library([&, id = file->build_id()](const Library& loaded) {
                return loaded.path().filename() == path.filename() || (!id.empty() && loaded.file().build_id() == id);
            });
            if (copy == nullptr)
                return not_loaded(fmt::format("it is in {}, which was never loaded by Python", path.string()));
            if (user_code_.owns(*copy) && lack_of_debug_info(*copy)) continue;  // That is the better reason.
            if (core::resolved(copy->path()) == core::resolved(path)) continue;
            return Reason{fmt::format("it is in {}, but the program loaded {}, in which it was not found",
                                      path.string(), copy->path().string()),
                          "have it load the first; or if the second is a stripped copy, name the first with --symbols"};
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
        std::ranges::copy_if(project_files_, std::back_inserter(known), [&](const Path& file) {
            return core::is_compiled_source(file) || file.extension() == location_.file.extension();
        });
        std::vector<std::string> names(known.size());
        std::ranges::transform(known, names.begin(), &Path::filename);

        const std::string cause = "there is no such file in the project or in the debug info of any loaded library";
        if (const auto name = core::nearest(location_.file.filename().native(), names)) {
            const Path& path = known[static_cast<std::size_t>(std::ranges::find(names, *name) - names.begin())];
            return Reason{cause, fmt::format("did you mean {}?", path.string())};
        }
        if (find(&Inquiry::lacks_debug_info) != nullptr) return std::nullopt;
        return Reason{cause, with_other_processes("check its name, and that the program loads its library")};
    }

    [[nodiscard]] Reason not_loaded(std::string cause, const std::string& more_to_check = "") const {
        if (history_.was_cut_short) cause += " so far";
        return {std::move(cause),
                with_other_processes("check that the program imports it, and imports this copy" + more_to_check)};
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
    mutable std::map<const Library*, core::ModuleReport> reports_;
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
