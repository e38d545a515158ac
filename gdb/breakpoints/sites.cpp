#include "gdb/breakpoints/sites.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/jit/kernel_expression.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"
#include "gdb/breakpoints/project_search.hpp"
#include "gdb/breakpoints/spurious_locations.hpp"
#include "gdb/mi/cuda.hpp"
#include "gdb/symbols/spellings.hpp"
#include "gdb/values/tensor_calls.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr core::Address largest_kernel_offset{0xffff'ffff};

bool rejects_condition(const MiValue& place) { return place["enabled"].text.starts_with('N'); }

// The condition stays in it, so that the debugger still says where it is not valid.
std::string true_at(const std::set<core::Address>& addresses, const std::string& condition) {
    std::string text;
    for (const core::Address address : addresses) text += fmt::format("$pc == {:#x} || ", address.value);
    return text.empty() ? condition : fmt::format("{}({})", text, condition);
}

// Each time that symbols are added, gdb reads a condition again in the language that its breakpoint was set in.
std::string_view language_of(const core::Path& source) {
    const std::string extension = source.extension();
    if (extension == ".c") return "c";
    if (extension == ".rs") return "rust";
    return extension.starts_with(".f") || extension.starts_with(".F") ? "fortran" : "c++";
}

// Both ways, as gdb hands a disabled place's state on to a new place of the same name.
std::map<std::string, bool> switches_for(const MiValue& breakpoint, const std::vector<const MiValue*>& unwanted) {
    std::map<std::string, bool> switches;
    for (const MiValue& place : places_of(breakpoint)) {
        if (&place == &breakpoint || !place["addr"].text.starts_with("0x")) continue;
        const bool is_wanted = std::ranges::count(unwanted, &place) == 0;
        if ((place["enabled"].text != "n") != is_wanted) switches[place["number"].text] = is_wanted;
    }
    return switches;
}

// For one that has device lines.
std::string condition_in_c(const Breakpoint& breakpoint) {
    const std::string& condition = breakpoint.location.condition;
    const auto& [spelling, line] = *breakpoint.device_lines.begin();
    if (core::code_string_around(core::from_device_spelling(spelling), line).contains(line)) return condition;
    const auto rounding =
        spelling.starts_with(core::debug_form_prefix) ? core::Rounding::towards_zero : core::Rounding::down;
    try {
        core::KernelNames names;
        return core::python_expression_in_c(condition, rounding, names).value_or(condition);
    } catch (const core::RequestError&) {
        return "only_a_compiled_condition_can_test_this";
    }
}

bool has_bare_name(const Breakpoint& breakpoint) {
    const Location& location = breakpoint.location;
    return location.file.empty() && !location.function.empty() && !breakpoint.catches_throws &&
           !core::contains(location.function, "::");
}

}  // namespace

void BreakpointSites::sync() {
    observe_modified();
    const bool has_new_symbols = std::exchange(synced_symbols_, symbols_.version()) != symbols_.version();
    const bool has_new_breakpoints =
        std::exchange(synced_breakpoints_, breakpoints_.version()) != breakpoints_.version();
    if (has_new_symbols || has_new_breakpoints) {
        for (auto& [number, bound] : bound_) {
            const bool is_gone = !breakpoints_.all().contains(number);
            if (is_gone ||
                (compiled_.spares_debugger(breakpoints_.at(number)) && !needs_sites(breakpoints_.at(number))))
                remove(bound);
        }
        std::erase_if(bound_, [&](const auto& entry) { return !breakpoints_.all().contains(entry.first); });
        if ((has_new_symbols || symbols_.has_gpu_driver()) && !owners_.empty()) observe_table("-break-list");
        for (const auto& [number, breakpoint] : breakpoints_.all()) {
            // What the debugger made at a command is for its own process.
            if (breakpoint.command.empty() && !breakpoint.was_dropped && (has_new_symbols || bound_[number].empty()))
                insert_missing(breakpoint);
        }
        for (const auto& [debugger_number, number] : owners_) unsettled_.insert(number);
    }
    for (const int number : std::exchange(unsettled_, {})) {
        if (!breakpoints_.all().contains(number)) continue;
        settle_language(breakpoints_.at(number));
        update(breakpoints_.at(number));
    }
}

// The debugger looks for each of its breakpoints again whenever it gets symbols, so it has none that it could not find.
bool BreakpointSites::needs_sites(const Breakpoint& breakpoint) const {
    const Location& location = breakpoint.location;
    if (!symbols_.holders_of(breakpoint.number).empty()) return true;
    if (compiled_.spares_debugger(breakpoint)) return false;
    if (is_python_file(location.file)) return location.line == 0 && breakpoint.binding == Breakpoint::Binding::device;
    return location.file.empty() || symbols_.has_gpu_driver() || breakpoint.ignores_hits;
}

std::map<std::string, int> BreakpointSites::places_for(const Breakpoint& breakpoint) const {
    const Location& location = breakpoint.location;
    std::map<std::string, int> places;
    if (symbols_.has_gpu_driver() && !compiled_.spares_debugger(breakpoint)) {
        for (const auto& [spelling, line] : breakpoint.device_lines) places[source_line_for_mi(spelling, line)] = line;
        for (const std::string& symbol : breakpoint.kernel_symbols) places["--function " + mi_quote(symbol)] = 0;
    }
    if (!needs_sites(breakpoint)) return places;
    const std::string place =
        location.line > 0 ? fmt::format("--line {}", location.line) : "--function " + mi_quote(location.function);
    for (const std::string& file :
         source_spellings(location, symbols_.holders_of(breakpoint.number), debugger_.program().is_cuda))
        places[file.empty() ? place : fmt::format("--source {} {}", mi_quote(file), place)] = 0;
    return places;
}

void BreakpointSites::insert_missing(const Breakpoint& breakpoint, std::string_view language) {
    const Location& location = breakpoint.location;
    Bound& bound = bound_[breakpoint.number];
    if (language.empty()) language = language_of(location.file);
    for (const auto& [place, device_line] : places_for(breakpoint)) {
        if (std::ranges::count(bound, place, &BreakpointSite::place) > 0) continue;
        const int ignored = bound.empty()
                                ? (device_line > 0 && location.condition.empty() ? breakpoint.hits_to_ignore : 0)
                                : bound.front().ignored;
        const MiValue made =
            debugger_.insert_breakpoint(fmt::format("--language {} -f -i {} {}", language, ignored, place));
        const int debugger_number = made["number"].integer().value_or(0);
        bound.push_back({.number = debugger_number,
                         .device_line = device_line,
                         .place = place,
                         .language = language,
                         .counts_ignored = location.condition.empty()});
        owners_[debugger_number] = breakpoint.number;
        observe(made);
    }
}

// A function's name does not tell its language.
void BreakpointSites::settle_language(const Breakpoint& breakpoint) {
    Bound& bound = bound_[breakpoint.number];
    if (bound.empty() || breakpoint.location.condition.empty() || !breakpoint.command.empty()) return;
    const std::string_view language = bound.front().language_of_code;
    if (language.empty() || language == bound.front().language) return;
    remove(bound);
    insert_missing(breakpoint, language);
}

void BreakpointSites::update(Breakpoint& breakpoint) {
    Bound& bound = bound_[breakpoint.number];
    for (BreakpointSite& site : bound) {
        const bool has_new_condition = update_condition(site, breakpoint);
        for (const auto& [place, is_on] : std::exchange(site.place_switches, {}))
            debugger_.try_execute(fmt::format("-break-{} {}", is_on ? "enable" : "disable", place));
        const bool is_wanted = breakpoint.enabled && !site.is_only_place_unwanted;
        if (std::exchange(site.enabled, is_wanted) != is_wanted)
            debugger_.try_execute(fmt::format("-break-{} {}", is_wanted ? "enable" : "disable", site.number));
        if (has_new_condition) observe_table(fmt::format("-break-info {}", site.number));
    }
    if (!bound.empty()) hand_over_ignore_count(bound.front(), breakpoint);
}

void BreakpointSites::hand_over_ignore_count(const BreakpointSite& site, const Breakpoint& breakpoint) {
    const bool debugger_counts = breakpoint.location.condition.empty();
    if (site.counts_ignored == debugger_counts) return;
    const int left = debugger_counts ? breakpoint.hits_to_ignore : std::min(site.ignored, breakpoint.hits_to_ignore);
    ignore(breakpoint.number, left);
}

// A condition is given only once there is code, and by force, as a kernel's makes no sense in the host code that stands
// in for it. Given at insertion, cuda-gdb silently makes no breakpoint; given while it is pending, gdb disables it at
// the next unrelated library.
bool BreakpointSites::update_condition(BreakpointSite& site, Breakpoint& breakpoint) {
    if (!site.has_places && breakpoint.command.empty()) return false;
    const std::string& condition = breakpoint.location.condition;
    if (site.condition != condition) site.is_ours.reset();
    const bool is_in_cython = core::is_cython_source(breakpoint.location.file);
    const bool is_ours =
        !condition.empty() && (is_in_cython || conditions_.may_point_to_gpu(condition) ||
                               (site.is_ours ? *site.is_ours : conditions_.may_be_ours(condition, site.host_places)));
    auto tested_by_us = is_ours ? site.host_places : std::set<core::Address>{};
    if (site.condition == condition && site.tested_by_us == tested_by_us) return false;

    // cuda-gdb crashes on a $pc in the condition of a kernel that it loads, even where that is disabled.
    const bool is_all_ours =
        !tested_by_us.empty() && (is_in_cython || (compiled_.spares_debugger(breakpoint) && symbols_.has_gpu_driver()));
    const std::string in_c =
        with_number_tests_spelled_out(site.device_line > 0 ? condition_in_c(breakpoint) : condition);
    debugger_.execute(fmt::format("-break-condition --force {} {}", site.number,
                                  mi_quote(is_all_ours ? "" : true_at(tested_by_us, in_c))));
    site.condition = condition;
    site.tested_by_us = std::move(tested_by_us);
    return true;
}

void BreakpointSites::remove(Bound& bound) {
    for (const BreakpointSite& site : std::exchange(bound, {})) {
        debugger_.delete_breakpoint(site.number);
        owners_.erase(site.number);
    }
}

void BreakpointSites::observe_modified() {
    for (const MiValue& description : debugger_.take_modified_breakpoints()) observe(description);
}

void BreakpointSites::observe_table(std::string_view command) {
    const Reply table = debugger_.execute(command);
    observe_modified();  // Those are older.
    for (const MiValue& description : table.results["BreakpointTable"]["body"].items) observe(description);
}

void BreakpointSites::observe(const MiValue& description) {
    const int debugger_number = description["number"].integer().value_or(0);
    Breakpoint* breakpoint = owner_of(debugger_number);
    if (breakpoint == nullptr) return;
    BreakpointSite& site = site_for(*breakpoint, debugger_number);
    unsettled_.insert(breakpoint->number);
    site.addresses.clear();
    site.host_addresses.clear();
    site.enabled = description["enabled"].text != "n";
    site.ignored = description["ignore"].integer().value_or(0);
    const int times = description["times"].integer().value_or(0);
    if (std::exchange(site.times, times) < times) just_hit_.insert(debugger_number);

    Places places;
    for (const MiValue& place : places_of(description)) {
        if (!place["addr"].text.starts_with("0x")) continue;
        site.has_places = true;
        site.addresses.insert(place["addr"].address());
        if (!is_spurious(*breakpoint, place_in(place))) places.push_back(&place);
    }
    const auto is_on_device = [&](const MiValue* place) { return !libraries_.at((*place)["addr"].address()); };
    const bool has_gpu = symbols_.has_gpu_driver() && breakpoint->command.empty();
    if (!breakpoint->location.function.empty() || has_gpu) {
        auto unwanted = has_bare_name(*breakpoint) ? take_namesakes(*breakpoint, places) : Places{};
        if (has_gpu && compiled_.spares_debugger(*breakpoint)) {
            std::ranges::copy_if(places, std::back_inserter(unwanted), is_on_device);
            std::erase_if(places, is_on_device);
        }
        // In a Python file, the debugger moves a line that it does not have to whatever code comes next.
        const auto is_elsewhere = [&](const MiValue* place) {
            if (site.device_line > 0) return !is_on_device(place) || (*place)["line"].integer() != site.device_line;
            return !breakpoint->kernel_entries.empty() && is_on_device(place) && is_python_file(source_in(*place));
        };
        std::ranges::copy_if(places, std::back_inserter(unwanted), is_elsewhere);
        std::erase_if(places, is_elsewhere);
        // At an import stub a condition only fails. Other spurious locations stay on, or their kernels would start
        // disabled.
        for (const MiValue& place : places_of(description)) {
            const auto library = libraries_.at(place["addr"].address());
            if (!places.empty() && library && is_import_stub(*library, place["addr"].address()))
                unwanted.push_back(&place);
        }
        site.place_switches = switches_for(description, unwanted);
        site.is_only_place_unwanted = std::ranges::count(unwanted, &description) > 0;
    }
    if (places.empty()) return;

    if (const MiValue& source = (*places.front())["fullname"]; !source.empty() && site.language_of_code.empty())
        site.language_of_code = language_of(source.text);
    site.host_places.clear();
    for (const MiValue* place : places) {
        const bool is_in_c = language_of((*place)["fullname"].text).starts_with('c');
        if (is_on_device(place) || !breakpoint->command.empty()) continue;
        site.host_addresses.insert((*place)["addr"].address());
        if (is_in_c) site.host_places.insert((*place)["addr"].address());
    }
    const auto is_as_asked = [&](const MiValue* place) {
        return breakpoint->location.line == 0 || (*place)["line"].integer() == breakpoint->location.line;
    };
    const bool on_device = std::ranges::any_of(places, is_on_device);
    const bool as_asked = std::ranges::any_of(places, is_as_asked);
    // nvcc gives each device function a dummy host body, so there only a hit proves a move.
    const bool may_be_dummy = !on_device && core::is_cuda_source((*places.front())["fullname"].text);
    if (may_be_dummy && (!as_asked || breakpoint->location.line == 0 || rejects_condition(*places.front()))) return;

    breakpoint->binding =
        std::max(breakpoint->binding, on_device ? Breakpoint::Binding::device : Breakpoint::Binding::host);
    if (!as_asked && !on_device) note_move(*breakpoint, place_in(*places.front()).line);
    // Until the GPU loads a kernel, its address is only an offset, and no condition is valid there.
    const auto rejects = [&](const MiValue* place) {
        return rejects_condition(*place) &&
               (!is_on_device(place) || (*place)["addr"].address() > largest_kernel_offset);
    };
    const bool is_compiled_in = site.device_line > 0 && compiled_.is_for_copies(*breakpoint);
    if (site.condition == breakpoint->location.condition && std::ranges::all_of(places, rejects) && !is_compiled_in)
        note_bad_condition(*breakpoint);
}

const Breakpoint& BreakpointSites::adopt(const MiValue& description, std::string_view command) {
    const Breakpoint& breakpoint = breakpoints_.add(
        {.location = {}, .command = std::string(command), .temporary = description["disp"].text == "del"});
    const int debugger_number = description["number"].integer().value_or(0);
    bound_[breakpoint.number] = {{.number = debugger_number}};
    owners_[debugger_number] = breakpoint.number;
    return breakpoint;
}

std::optional<Breakpoint> BreakpointSites::forget(int debugger_number) {
    const Breakpoint* owner = owner_of(debugger_number);
    if (owner == nullptr) return std::nullopt;
    Breakpoint breakpoint = *owner;
    breakpoints_.remove(breakpoint.number);
    return breakpoint;
}

std::optional<BreakpointSites::Hit> BreakpointSites::take_hit(int debugger_number, const CodePlace& place) {
    observe_modified();
    just_hit_.insert(debugger_number);
    std::set<int> seen;
    std::set<int> numbers;
    std::string detail;
    for (const int hit : std::exchange(just_hit_, {})) {
        Breakpoint* breakpoint = owner_of(hit);
        if (breakpoint == nullptr || is_spurious(*breakpoint, place) || !seen.insert(breakpoint->number).second)
            continue;
        if (is_wanted_hit(*breakpoint, site_for(*breakpoint, hit), place, detail)) numbers.insert(breakpoint->number);
    }
    const Breakpoint* named = owner_of(debugger_number);
    if (numbers.empty()) return std::nullopt;
    const int shown = named != nullptr && numbers.contains(named->number) ? named->number : *numbers.begin();

    if (named != nullptr && site_for(*named, debugger_number).condition != named->location.condition) {
        report_(core::warning(
            "breakpoint.condition-late",
            fmt::format("{} has stopped without testing its condition, as its code came only with this kernel",
                        describe(*named)),
            "the condition applies from now on"));
    }
    for (const int number : numbers) count_hit(breakpoints_.at(number), place, number == shown);
    return Hit{shown, detail};
}

bool BreakpointSites::take_compiled_hit(int number, const CodePlace& place) {
    if (!breakpoints_.all().contains(number) || !breakpoints_.at(number).enabled) return false;
    Breakpoint& breakpoint = breakpoints_.at(number);
    if (breakpoint.hits_to_ignore > 0) {
        --breakpoint.hits_to_ignore;
        return false;
    }
    count_hit(breakpoint, place, true);
    return true;
}

void BreakpointSites::count_hit(Breakpoint& breakpoint, const CodePlace& place, bool is_shown) {
    ++breakpoint.hits;
    if (is_shown && breakpoint.command.empty() && !breakpoint.catches_throws && !place.file.empty()) {
        user_code_.claim(core::from_device_spelling(place.file));
        note_move(breakpoint, place.line);
    }
    if (breakpoint.temporary) breakpoints_.remove(breakpoint.number);
}

bool BreakpointSites::is_wanted_hit(Breakpoint& breakpoint, BreakpointSite& site, const CodePlace& place,
                                    std::string& detail) {
    if (compiled_.spares_debugger(breakpoint) && !libraries_.at(place.address)) return false;
    if (site.tested_by_us.contains(place.address)) {
        const Conditions::Verdict verdict = conditions_.test(site.condition, place.file);
        site.is_ours = verdict.is_ours;
        unsettled_.insert(breakpoint.number);
        if (!verdict.error.empty()) detail = "its condition could not be tested: " + verdict.error;
        if (!verdict.stops) return false;
    }
    if (site.condition.empty() || breakpoint.hits_to_ignore == 0) return true;
    --breakpoint.hits_to_ignore;
    return false;
}

std::optional<int> BreakpointSites::pass_hit(int debugger_number) {
    observe_modified();
    just_hit_.clear();
    const Breakpoint* breakpoint = owner_of(debugger_number);
    return breakpoint != nullptr ? std::optional(breakpoint->number) : std::nullopt;
}

void BreakpointSites::without_counting(const std::function<void()>& work) {
    const auto before = bound_;
    work();
    if (debugger_.is_running()) return;
    pass_hit(0);
    for (const auto& [number, bound] : before) {
        if (!bound.empty() && bound.front().ignored > 0 && breakpoints_.all().contains(number))
            ignore(number, bound.front().ignored);
    }
}

void BreakpointSites::ignore(int number, int count) {
    Breakpoint& breakpoint = breakpoints_.at(number);
    breakpoint.ignores_hits = count > 0;
    breakpoint.hits_to_ignore = count;
    if (breakpoint.command.empty() && bound_[number].empty()) insert_missing(breakpoint);
    for (BreakpointSite& site : bound_[number]) {
        // Where we test the condition, the debugger would count the false ones too.
        site.counts_ignored = breakpoint.location.condition.empty();
        site.ignored = site.counts_ignored ? count : 0;
        debugger_.execute(fmt::format("-break-after {} {}", site.number, site.ignored));
    }
}

std::map<int, int> BreakpointSites::abandon() {
    std::map<int, int> ignore_counts;
    for (const auto& [number, bound] : bound_) {
        if (bound.empty() || !breakpoints_.all().contains(number)) continue;
        if (const Breakpoint& breakpoint = breakpoints_.at(number); !breakpoint.command.empty()) {
            report_(core::warning("breakpoint.lost", fmt::format("{} has gone with the debugger", describe(breakpoint)),
                                  "set it again at the next stop"));
            breakpoints_.remove(number);
        } else if (const BreakpointSite& site = bound.front(); site.device_line > 0) {
            if (site.counts_ignored) breakpoints_.at(number).hits_to_ignore = site.ignored;
        } else if (site.ignored > 0) {
            // With no code here, it may be the agent that has counted.
            ignore_counts[number] = site.has_places ? site.ignored : std::min(site.ignored, breakpoint.hits_to_ignore);
        }
    }
    return ignore_counts;
}

bool BreakpointSites::has_host_code() const {
    return std::ranges::any_of(bound_, [](const auto& entry) {
        return std::ranges::any_of(
            entry.second, [](const BreakpointSite& site) { return site.enabled && !site.host_addresses.empty(); });
    });
}

std::set<core::Address> BreakpointSites::host_addresses() const {
    std::set<core::Address> addresses;
    for (const auto& [number, bound] : bound_) {
        for (const BreakpointSite& site : bound) {
            if (site.enabled) addresses.insert(site.host_addresses.begin(), site.host_addresses.end());
        }
    }
    return addresses;
}

bool BreakpointSites::has_any_in_kernels() const {
    return std::ranges::any_of(breakpoints_.all(), [this](const auto& entry) {
        return may_be_in_kernel(entry.second) && entry.second.binding == Breakpoint::Binding::device &&
               !compiled_.spares_debugger(entry.second);
    });
}

bool BreakpointSites::has_debuggers_own() const {
    return std::ranges::any_of(breakpoints_.all(), [this](const auto& entry) {
        return !entry.second.command.empty() && bound_.contains(entry.first);
    });
}

std::set<core::Address> BreakpointSites::withdraw_from(const std::set<core::LibraryPointer>& libraries) {
    std::set<core::Address> addresses;
    for (auto& [number, bound] : bound_) {
        bool has_any = false;
        for (const BreakpointSite& site : bound) {
            for (const core::Address address : site.addresses) {
                if (!libraries.contains(libraries_.at(address))) continue;
                addresses.insert(address);
                has_any = true;
            }
        }
        if (has_any) remove(bound);
    }
    return addresses;
}

Breakpoint* BreakpointSites::owner_of(int debugger_number) {
    const auto owner = owners_.find(debugger_number);
    return owner != owners_.end() && breakpoints_.all().contains(owner->second) ? &breakpoints_.at(owner->second)
                                                                                : nullptr;
}

BreakpointSites::BreakpointSite& BreakpointSites::site_for(const Breakpoint& owner, int debugger_number) {
    return *std::ranges::find(bound_.at(owner.number), debugger_number, &BreakpointSite::number);
}

bool BreakpointSites::is_spurious(const Breakpoint& breakpoint, const CodePlace& place) const {
    const auto library = libraries_.at(place.address);
    if (!library || !breakpoint.command.empty()) return false;
    return is_import_stub(*library, place.address) ||
           is_in_namesake(breakpoint.location, *library, place.address, place.file) ||
           is_host_stub_of_device_code(breakpoint.location, *library, place.address, place.file, place.line);
}

// A bare name means the user's function, if they have one: not std::forward, nor libc's `read`.
BreakpointSites::Places BreakpointSites::take_namesakes(const Breakpoint& breakpoint, Places& places) {
    const auto others = std::ranges::stable_partition(places, [&](const MiValue* place) { return is_users(*place); });
    if (others.empty()) return {};
    const std::string& name = breakpoint.location.function;
    const auto [known, is_new] = is_users_function_.try_emplace(name);
    known->second = known->second || others.size() < places.size() || (is_new && project_defines(user_code_, name));
    if (!known->second) return {};
    Places namesakes(others.begin(), others.end());
    places.erase(others.begin(), others.end());
    return namesakes;
}

bool BreakpointSites::is_users(const MiValue& place) const {
    const auto library = libraries_.at(place["addr"].address());
    const core::Path source = core::from_device_spelling(place["fullname"].text);
    return (!library || user_code_.owns(*library)) && (source.empty() || user_code_.owns_source_in_library(source));
}

void BreakpointSites::note_move(Breakpoint& breakpoint, int line) {
    const auto finding =
        move_to_line(breakpoint, line,
                     is_python_file(breakpoint.location.file)
                         ? ""
                         : "if it should have, the library is optimised or older than its source: rebuild it with -O0");
    if (finding) report_(*finding);
}

void BreakpointSites::note_bad_condition(Breakpoint& breakpoint) {
    if (std::exchange(breakpoint.has_bad_condition, true)) return;
    report_(core::warning(
        "breakpoint.bad-condition",
        fmt::format("{} will not stop, as `{}` is not a valid expression there", describe(breakpoint),
                    breakpoint.location.condition),
        fmt::format("check its names and syntax; `condition {} EXPRESSION` replaces it", breakpoint.number)));
}

}  // namespace pycudadbg::gdb
