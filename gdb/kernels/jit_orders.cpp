#include "gdb/kernels/jit_orders.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/build/fingerprint.hpp"
#include "core/python/sources.hpp"
#include "core/util/definitions.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

using Way = core::JitSystem::Way;

constexpr std::size_t fields_of_function = 4;
constexpr std::string_view mark_of_cuda_source = "<CUDA>";

// See runtime/agent/jit/launcher.py.
struct JitFunction {
    explicit JitFunction(std::span<const std::string> fields)
        : name(fields[0]),
          file(fields[1]),
          lines{core::parse_number<int>(fields[2]).value_or(0), core::parse_number<int>(fields[3]).value_or(0)} {}

    // The statement that the breakpoint is at, or 0 if that is not known. Nothing if it is elsewhere.
    [[nodiscard]] std::optional<int> line_of(const Location& location) const {
        if (!location.file.empty() && !core::has_tail(file, location.file)) return std::nullopt;
        if (location.line == 0) {
            if (!('.' + location.function).ends_with('.' + name)) return std::nullopt;
            return core::first_statement_in_function(file, lines.first);
        }
        const int line = lines.contains(location.line) ? core::lines_meant_by(file, location.line).first : 0;
        return lines.contains(line) ? std::optional(line) : std::nullopt;
    }

    std::string name;
    core::Path file;
    core::LineRange lines;
};

std::string bare_name_of(const std::string& symbol) {
    const std::string name = core::short_symbol_name(symbol);
    return name.substr(name.rfind(':') + 1);
}

core::Finding not_debuggable(std::string cause, std::string remedy) {
    return core::warning("kernel.not-debuggable", std::move(cause), std::move(remedy));
}

core::Finding compiled_too_early(const Breakpoint& breakpoint, std::string_view what) {
    return core::warning("kernel.compiled-earlier", fmt::format("{} is in {}", describe(breakpoint), what),
                         "`restart` has it compiled for debugging");
}

core::Finding unknown_version(const core::JitSystem& system) {
    return core::warning(
        "kernel.unknown-version",
        fmt::format("the program has {} {}, and this release knows {}. Its kernels are left as they are", system.name,
                    system.version, system.known_versions),
        "upgrade pycudadbg, or use such a version");
}

}  // namespace

JitOrders::Fields JitOrders::answer(core::OsThreadId thread, std::span<const std::string> question) {
    if (question.empty()) return {};
    const std::string& topic = question.front();
    const auto fields = question.subspan(1);
    if (auto system = core::JitSystem::in(question)) return meet(std::move(*system));
    if (topic == "trap-code") return {std::string(core::trap_code())};
    if (fields.empty()) return {};
    if (topic == "orders") return orders_for(fields);
    if (topic == "extension") return build_extension(fields);
    if (topic == "compiling") parts_.listener(Message{fmt::format("Compiling {} for debugging\n", fields[0])});
    if (topic == "timing") fields[0] == "1" ? void(timing_.insert(thread)) : void(timing_.erase(thread));
    if (topic == "nvrtc-program") uses_nvrtc_ = true;
    if (topic == "unmarked") note_unmarked(fields);
    if (topic == "compiled-away") {
        for (const std::string& field : fields) {
            for (const core::Frame& frame : core::traced_frames_in(field))
                compiled_away_.emplace(frame.file, frame.line);
        }
        review();
    }
    if (fields.size() < 2) return {};
    if (topic == "refused") refuse_condition(fields[0], fields[1]);
    if (topic == "failed") tell_of_failure(fields[0], fields[1]);
    if (topic == "not-followed") {
        std::erase_if(systems_, [&](const System& system) { return system.name == fields[0]; });
        parts_.listener(not_debuggable(
            fmt::format("{} cannot be followed, so its kernels are left as they are: {}", fields[0], fields[1]),
            "please report this, with its version"));
    }
    return {};
}

JitOrders::Fields JitOrders::meet(core::JitSystem met) {
    System& system = systems_.emplace_back(System{std::move(met)});
    const auto is_in_it = [&](const Breakpoint* breakpoint) { return holds(system, *breakpoint); };
    const bool is_wanted =
        system.way != Way::each && debugs_kernels_ &&
        ((parts_.jit.builds_all && system.sources.empty()) || std::ranges::any_of(active_breakpoints(), is_in_it));
    if (parts_.jit.builds_all && system.way == Way::unknown && !system.marks.empty())
        parts_.listener(unknown_version(system));
    const auto build = is_wanted && system.way == Way::all ? prepare_build() : std::nullopt;
    system.debugs_all = build.has_value();
    review();
    if (!build) return {};
    parts_.listener(Message{fmt::format("{} will compile all of its kernels for debugging.\n", system.name)});
    return {build->folder.parent_path() / "kernel_caches" / core::digest_of(system.name).substr(0, 8)};
}

std::optional<core::RunTimeBuild> JitOrders::prepare_build() {
    try {
        return parts_.jit.prepare_build();
    } catch (const core::Error& failure) {
        parts_.listener(core::as_warning(failure.finding()));
        return std::nullopt;
    }
}

JitOrders::Fields JitOrders::orders_for(std::span<const std::string> functions) {
    if (functions.size() < fields_of_function) return {};
    const JitFunction kernel(functions);
    const bool is_users = parts_.user_code.owns_python(kernel.file, parts_.libraries);
    Fields orders{parts_.jit.builds_all && is_users ? "all" : "this"};
    std::set<int>& held = breakpoints_by_kernel_[kernel.name] = {};
    for (; functions.size() >= fields_of_function; functions = functions.subspan(fields_of_function)) {
        const JitFunction function(functions);
        for (Breakpoint* breakpoint : active_breakpoints()) {
            const Location& location = breakpoint->location;
            const auto line = function.line_of(location);
            if (!line ||
                (breakpoint->is_for_users_files && !parts_.user_code.owns_python(function.file, parts_.libraries)))
                continue;
            held.insert(breakpoint->number);
            if (!debugs_kernels_) {
                obstruct(*breakpoint,
                         not_debuggable(fmt::format("{} is in a kernel, where gdb cannot stop", describe(*breakpoint)),
                                        "use `--debugger cuda-gdb`"));
                continue;
            }
            breakpoint->binding = Breakpoint::Binding::device;
            if (*line == 0) continue;
            if (location.line == 0) breakpoint->kernel_entries.emplace(function.file, *line);
            if (parts_.conditions.is_for_copies(*breakpoint) && !breakpoint->has_bad_condition)
                orders.insert(orders.end(),
                              {test_variable(*breakpoint), function.file, std::to_string(*line), location.condition});
        }
    }
    const bool is_wanted = !held.empty() || (is_users && (parts_.jit.builds_all || is_stepping_in_));
    is_wanted ? void(debugged_.insert(kernel.name)) : void(debugged_.erase(kernel.name));
    return is_wanted && debugs_kernels_ ? orders : Fields{};
}

// The name, the folder in which PyTorch would build it, and the sources. Those in that folder are from strings.
JitOrders::Fields JitOrders::build_extension(std::span<const std::string> fields) {
    if (fields.size() < 3) return {};
    const std::vector<core::Path> sources(fields.begin() + 2, fields.end());
    std::map<core::Path, std::string> generated;
    for (const core::Path& source : sources) {
        if (source.parent_path() == core::Path(fields[1])) generated[source] = core::read_file(source).value_or("");
    }
    const auto is_in_it = [&](const Breakpoint* breakpoint) {
        const Location& location = breakpoint->location;
        return std::ranges::any_of(sources, [&](const core::Path& source) {
            if (generated.contains(source)) return has_breakpoint(generated.at(source), *breakpoint);
            return !location.file.empty() && core::has_tail(core::resolved(source), location.file);
        });
    };
    const bool is_wanted = parts_.jit.builds_all || std::ranges::any_of(active_breakpoints(), is_in_it);
    const auto build = is_wanted ? prepare_build() : std::nullopt;
    if (!build) {
        for (auto& entry : generated) optimized_extensions_.push_back(std::move(entry.second));
        return {};
    }
    try {
        Fields answer{build->folder / core::Path(fields[0]).filename()};
        const core::Path folder = core::Path(answer.front()) / "marked";
        std::filesystem::create_directories(folder);
        for (const core::Path& source : sources) {
            const core::Path marked = folder / source.filename();
            answer.push_back(generated.contains(source) ? marked : core::resolved(source));
            if (!generated.contains(source)) continue;
            // These are kept, so that a later run need not compile them again.
            const core::Path plain = core::Path(answer.front()) / source.filename();
            const std::string& text = generated.at(source);
            for (const auto& [file, content] :
                 {std::pair(plain, text), {marked, core::with_origins_marked(text, place(text).origins, plain)}}) {
                if (core::read_file(file) != content) core::replace_file(file, {content});
            }
        }
        answer.insert(answer.end(), build->assignments.begin(), build->assignments.end());
        return answer;
    } catch (const std::filesystem::filesystem_error& problem) {
        parts_.listener(core::as_warning(core::cannot_write(problem)));
    } catch (const core::Error& failure) {
        parts_.listener(core::as_warning(failure.finding()));
    }
    return {};
}

void JitOrders::refuse_condition(const std::string& variable, const std::string& reason) {
    for (Breakpoint* breakpoint : active_breakpoints()) {
        if (test_variable(*breakpoint) == variable && !std::exchange(breakpoint->has_bad_condition, true))
            parts_.listener(core::as_warning(refusal_of_condition(*breakpoint, reason)));
    }
}

void JitOrders::note_unmarked(std::span<const std::string> fields) {
    if (fields.size() < fields_of_function) return;
    const JitFunction function(fields);
    for (Breakpoint* breakpoint : active_breakpoints()) {
        if (!function.line_of(breakpoint->location)) continue;
        obstruct(*breakpoint,
                 not_debuggable(
                     fmt::format("{} cannot stop where one of Triton's own functions, such as a reduction, calls {}",
                                 describe(*breakpoint), function.name),
                     "break on the line of that reduction"));
    }
}

void JitOrders::tell_of_failure(const std::string& kernel, std::string_view why) {
    const core::Finding finding = not_debuggable(
        fmt::format("{} cannot be compiled for debugging, and runs as it is: {}", bare_name_of(kernel), why),
        "if it lacks memory, try smaller blocks; otherwise please report this");
    parts_.listener(finding);
    for (Breakpoint* breakpoint : active_breakpoints()) {
        if (breakpoints_by_kernel_[kernel].contains(breakpoint->number)) breakpoint->obstacle = finding;
    }
}

void JitOrders::tell_of_passed_autotuning(const std::string& kernel) {
    if (parts_.jit.builds_all || !told_of_autotuning_.insert(kernel).second) return;
    parts_.listener(
        Message{fmt::format("{} is being autotuned. Those runs are timed, so they do not stop; with --build, each "
                            "configuration first has one that does.\n",
                            kernel)});
}

void JitOrders::tell_of_optimized_launch(Breakpoint& breakpoint, const std::string& kernel, bool has_its_line) {
    if (!is_python_file(breakpoint.location.file) || followed_systems().empty()) return;
    if (!has_its_line && (place_of(breakpoint).function != bare_name_of(kernel) || !may_be_in_kernel(breakpoint)))
        return;
    obstruct(breakpoint,
             compiled_too_early(
                 breakpoint, fmt::format("{}, which is launched in its optimised form, as a CUDA graph has it. That {}",
                                         bare_name_of(kernel),
                                         has_its_line ? "has no variables but its arguments" : "cannot stop there")));
}

void JitOrders::obstruct(Breakpoint& breakpoint, core::Finding finding) {
    if (!breakpoint.obstacle) parts_.listener(*(breakpoint.obstacle = std::move(finding)));
}

void JitOrders::review() {
    for (Breakpoint* breakpoint : systems_.empty() ? std::vector<Breakpoint*>{} : active_breakpoints()) {
        if (auto finding = breakpoint->obstacle ? std::nullopt : obstacle_to(*breakpoint))
            obstruct(*breakpoint, std::move(*finding));
    }
}

std::optional<core::Finding> JitOrders::obstacle_to(const Breakpoint& breakpoint) {
    const Location& location = breakpoint.location;
    for (const System& system : systems_) {
        if (system.way == Way::each || system.debugs_all || !debugs_kernels_ || !holds(system, breakpoint)) continue;
        if (system.way == Way::unknown) return unknown_version(system);
        return compiled_too_early(
            breakpoint, fmt::format("a kernel of {0}'s, and {0} was imported before it was set", system.name));
    }
    if (location.line == 0 || !is_python_file(location.file)) return std::nullopt;
    const auto has_it = [&](const std::string& source) { return has_breakpoint(source, breakpoint); };
    if (breakpoint.binding == Breakpoint::Binding::none && std::ranges::any_of(optimized_extensions_, has_it))
        return compiled_too_early(breakpoint, "an extension that `load_inline` has built with no debug info");

    const auto is_it = [&](const auto& place) {
        return place.second == location.line && core::has_tail(place.first, location.file);
    };
    if (std::ranges::none_of(compiled_away_, is_it)) return std::nullopt;
    return core::warning(
        "breakpoint.compiled-away",
        fmt::format("{} is on a line that torch.compile has put into a graph, where it cannot stop",
                    describe(breakpoint)),
        "run the program with TORCH_COMPILE_DISABLE=1, or decorate that function with @torch.compiler.disable");
}

FollowedSystems JitOrders::followed_systems() const {
    FollowedSystems followed;
    for (const System& system : systems_) {
        if (debugs_kernels_ && (system.debugs_all || (system.way == Way::each && !system.marks.empty())))
            followed[system.name] = system.marks;
    }
    return followed;
}

bool JitOrders::may_have_kernels() const { return uses_nvrtc_ || !followed_systems().empty(); }

bool JitOrders::may_be_in_kernel(const Breakpoint& breakpoint) const {
    const auto has_it = [&](const System& system) { return holds(system, breakpoint); };
    return may_have_kernels() && (place_of(breakpoint).is_in_string || std::ranges::any_of(systems_, has_it));
}

bool JitOrders::holds(const System& system, const Breakpoint& breakpoint) const {
    const core::Path& file = breakpoint.location.file;
    if (is_python_file(file)) {
        const PythonPlace& place = place_of(breakpoint);
        return std::ranges::any_of(system.marks, [&](const std::string& mark) {
            return mark == mark_of_cuda_source ? place.is_in_string : core::contains(place.decorators, mark);
        });
    }
    if (system.sources.empty() || !core::is_cuda_source(file)) return false;
    std::error_code ignored;
    return std::ranges::any_of(std::filesystem::recursive_directory_iterator(system.sources, ignored),
                               [&](const auto& entry) { return core::has_tail(entry.path(), file); });
}

const JitOrders::PythonPlace& JitOrders::place_of(const Breakpoint& breakpoint) const {
    const Location& location = breakpoint.location;
    const auto [entry, is_new] = places_.try_emplace({location.file, location.line});
    if (!is_new || location.line == 0) return entry->second;
    const auto found =
        core::is_file(location.file) ? std::vector{location.file} : parts_.user_code.sources(location.file);
    if (found.empty()) return entry->second;
    const core::Path& file = found.front();
    const auto around = core::python_definition_around(
        core::read_source_lines(file).value_or(std::vector<std::string>{}), location.line);
    return entry->second = {file, core::code_string_around(file, location.line).contains(location.line),
                            core::decorators_around(file, location.line), around ? around->name : ""};
}

std::vector<Breakpoint*> JitOrders::active_breakpoints() const {
    std::vector<Breakpoint*> active;
    for (const auto& [number, breakpoint] : parts_.breakpoints.all()) {
        if (gdb::may_be_in_kernel(breakpoint)) active.push_back(&parts_.breakpoints.at(number));
    }
    return active;
}

const core::JitNotes::PlacedSource& JitOrders::place(const std::string& source) {
    return parts_.jit.notes.place(source, [this] {
        const core::ProcessMemory memory(parts_.pid);
        const auto python = core::find_python_runtime(parts_.libraries, memory);
        const auto* runtime = std::get_if<core::PythonRuntime>(&python);
        return runtime != nullptr ? core::imported_files(*runtime, memory) : std::set<core::Path>{};
    });
}

bool JitOrders::has_breakpoint(const std::string& source, const Breakpoint& breakpoint) {
    const Location& location = breakpoint.location;
    if (location.line == 0) {
        const std::string name = location.function.substr(location.function.rfind(':') + 1);
        return core::contains(source, ' ' + name + '(') && place(source).is_users();
    }
    if (is_python_file(location.file) ? !place_of(breakpoint).is_in_string : !core::is_cuda_source(location.file))
        return false;
    const core::Origins& origins = place(source).origins;
    const auto has_line = [&](auto compare) {
        return std::ranges::any_of(origins, [&](const core::SourceLine& origin) {
            return compare(origin.line, location.line) && !origin.file.empty() &&
                   core::has_tail(origin.file, location.file);
        });
    };
    return has_line(std::less_equal{}) && has_line(std::greater_equal{});
}

bool JitOrders::is_wanted(const std::string& source, const std::string& kernel) {
    std::set<int>& held = breakpoints_by_kernel_[kernel] = {};
    for (const Breakpoint* breakpoint : active_breakpoints()) {
        if (names_kernel(breakpoint->location, kernel) || has_breakpoint(source, *breakpoint))
            held.insert(breakpoint->number);
    }
    return !held.empty() || ((parts_.jit.builds_all || is_stepping_in_) && place(source).is_users());
}

std::string JitOrders::with_origins_marked(const std::string& source) {
    const auto& [origins, copy] = place(source);
    return core::with_origins_marked(source, origins, copy);
}

}  // namespace pycudadbg::gdb
