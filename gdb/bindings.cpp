#include "gdb/bindings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gdb/cuda.hpp"
#include "gdb/stand_ins.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr core::Address largest_kernel_offset{0xffff'ffff};

bool rejects_condition(const MiValue& place) { return place["enabled"].text.starts_with('N'); }

}  // namespace

void Bindings::catch_up() {
    std::erase_if(bound_, [&](const auto& entry) {
        const bool is_gone = !breakpoints_.all().contains(entry.first);
        if (is_gone) remove(entry.second);
        return is_gone;
    });
    for (const auto& [number, breakpoint] : breakpoints_.all()) {
        // What the debugger made at a command is for its own process.
        if (!bound_.contains(number) && !breakpoint.was_dropped && breakpoint.command.empty())
            bound_[number] = insert(breakpoint.location);
    }
    observe_all();
    bool has_changed = false;
    for (auto& [number, bound] : bound_) has_changed = update(bound, breakpoints_.at(number)) || has_changed;
    if (has_changed) observe_all();
}

Bindings::Bound Bindings::insert(const Location& location) {
    if (is_python_file(location.file)) return {};
    std::set<std::string> spellings{location.file};
    if (debugger_.program().is_cuda) spellings.insert(core::device_spelling(location.file));
    const std::string place =
        location.line > 0 ? fmt::format("--line {}", location.line) : "--function " + mi_quote(location.function);

    Bound bound;
    for (const std::string& file : spellings) {
        const std::string source = file.empty() ? "" : " --source " + mi_quote(file);
        const Reply reply = debugger_.execute(fmt::format("-break-insert -f{} {}", source, place));
        bound.push_back({.number = reply.results["bkpt"]["number"].integer().value_or(0)});
    }
    return bound;
}

bool Bindings::update(Bound& bound, const Breakpoint& breakpoint) {
    const std::string& condition = breakpoint.location.condition;
    bool has_changed = false;
    for (Made& made : bound) {
        // A condition is given only once there is code, and by force, as a kernel's makes no sense in the
        // host code that stands in for it. Given at insertion, cuda-gdb silently makes no breakpoint; given
        // while it is pending, gdb disables it at the next unrelated library.
        if (made.condition != condition && (made.has_places || !breakpoint.command.empty())) {
            debugger_.execute(fmt::format("-break-condition --force {} {}", made.number, mi_quote(condition)));
            made.condition = condition;
            has_changed = true;
        }
        if (std::exchange(made.enabled, breakpoint.enabled) != breakpoint.enabled) {
            debugger_.try_execute(fmt::format("-break-{} {}", breakpoint.enabled ? "enable" : "disable", made.number));
        }
    }
    return has_changed;
}

void Bindings::remove(const Bound& bound) {
    for (const Made& made : bound) debugger_.delete_breakpoint(made.number);
}

void Bindings::observe_all() {
    if (bound_.empty()) return;
    const Reply table = debugger_.execute("-break-list");
    for (const MiValue& description : table.results["BreakpointTable"]["body"].items) observe(description);
}

void Bindings::observe(const MiValue& description) {
    const int debugger_number = description["number"].integer().value_or(0);
    Breakpoint* breakpoint = owner_of(debugger_number);
    if (breakpoint == nullptr) return;
    Made& made = made_for(*breakpoint, debugger_number);
    made.enabled = description["enabled"].text != "n";
    const int times = description["times"].integer().value_or(0);
    if (std::exchange(made.times, times) < times) just_hit_.insert(debugger_number);

    std::vector<const MiValue*> places;
    for (const MiValue& place : places_of(description)) {
        if (!place["addr"].text.starts_with("0x")) continue;
        made.has_places = true;
        if (!is_stand_in(*breakpoint, place)) places.push_back(&place);
    }
    if (places.empty()) return;

    const auto is_on_device = [&](const MiValue* place) { return !libraries_.at((*place)["addr"].address()); };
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
    if (!as_asked && !on_device) note_move(*breakpoint, *places.front());
    // Until the GPU loads a kernel, its address is only an offset, and no condition is valid there.
    const auto rejects = [&](const MiValue* place) {
        return rejects_condition(*place) &&
               (!is_on_device(place) || (*place)["addr"].address() > largest_kernel_offset);
    };
    if (made.condition == breakpoint->location.condition && std::ranges::all_of(places, rejects))
        note_bad_condition(*breakpoint);
}

const Breakpoint& Bindings::adopt(const MiValue& description, std::string_view command) {
    const Breakpoint& breakpoint = breakpoints_.add(
        {.location = {}, .command = std::string(command), .temporary = description["disp"].text == "del"});
    bound_[breakpoint.number] = {{.number = description["number"].integer().value_or(0)}};
    return breakpoint;
}

std::optional<Breakpoint> Bindings::forget(int debugger_number) {
    const Breakpoint* owner = owner_of(debugger_number);
    if (owner == nullptr) return std::nullopt;
    Breakpoint breakpoint = *owner;
    breakpoints_.remove(breakpoint.number);
    return breakpoint;
}

std::optional<int> Bindings::take_hit(int debugger_number, const MiValue& frame) {
    just_hit_.insert(debugger_number);
    std::set<int> numbers;
    for (const int hit : std::exchange(just_hit_, {})) {
        const Breakpoint* breakpoint = owner_of(hit);
        if (breakpoint != nullptr && !is_stand_in(*breakpoint, frame)) numbers.insert(breakpoint->number);
    }
    const Breakpoint* named = owner_of(debugger_number);
    if (numbers.empty()) return std::nullopt;
    const int shown = named != nullptr && numbers.contains(named->number) ? named->number : *numbers.begin();

    if (named != nullptr && made_for(*named, debugger_number).condition != named->location.condition) {
        report_(core::warning(
            "breakpoint.condition-late",
            fmt::format("{} has stopped without testing its condition, as its code came only with this kernel",
                        describe(*named)),
            "the condition applies from now on"));
    }
    for (const int number : numbers) {
        Breakpoint& breakpoint = breakpoints_.at(number);
        ++breakpoint.hits;
        const bool is_users_place = breakpoint.command.empty() && !breakpoint.catches_throws;
        if (number == shown && is_users_place && !frame["fullname"].empty()) {
            user_code_.claim(core::from_device_spelling(frame["fullname"].text));
            note_move(breakpoint, frame);
        }
        if (breakpoint.temporary) breakpoints_.remove(number);
    }
    return shown;
}

std::optional<int> Bindings::pass_hit(int debugger_number) {
    just_hit_.clear();
    const Breakpoint* breakpoint = owner_of(debugger_number);
    return breakpoint != nullptr ? std::optional(breakpoint->number) : std::nullopt;
}

void Bindings::ignore(int number, int count) {
    breakpoints_.at(number).ignores_hits = count > 0;
    breakpoints_.at(number).python_hits_to_ignore = count;
    for (const Made& made : bound_[number]) {
        debugger_.execute(fmt::format("-break-after {} {}", made.number, count));
    }
}

Breakpoint* Bindings::owner_of(int debugger_number) {
    for (const auto& [number, bound] : bound_) {
        if (std::ranges::count(bound, debugger_number, &Made::number) > 0 && breakpoints_.all().contains(number)) {
            return &breakpoints_.at(number);
        }
    }
    return nullptr;
}

Bindings::Made& Bindings::made_for(const Breakpoint& owner, int debugger_number) {
    return *std::ranges::find(bound_.at(owner.number), debugger_number, &Made::number);
}

bool Bindings::is_stand_in(const Breakpoint& breakpoint, const MiValue& place) const {
    const core::Address address = place["addr"].address();
    const auto library = libraries_.at(address);
    if (!library || !breakpoint.command.empty()) return false;
    return is_import_stub(*library, address) ||
           stands_in_for_device_code(breakpoint.location, *library, address, place["fullname"].text,
                                     place["line"].integer().value_or(0));
}

void Bindings::note_move(Breakpoint& breakpoint, const MiValue& place) {
    const auto finding =
        move_to_line(breakpoint, place["line"].integer().value_or(0),
                     "if it should have, the library is optimised or older than its source: rebuild it with -O0");
    if (finding) report_(*finding);
}

void Bindings::note_bad_condition(Breakpoint& breakpoint) {
    if (std::exchange(breakpoint.has_bad_condition, true)) return;
    report_(core::warning(
        "breakpoint.bad-condition",
        fmt::format("{} will not stop, as `{}` is not a valid expression there", describe(breakpoint),
                    breakpoint.location.condition),
        fmt::format("check its names and syntax; `condition {} EXPRESSION` replaces it", breakpoint.number)));
}

}  // namespace pycudadbg::gdb
