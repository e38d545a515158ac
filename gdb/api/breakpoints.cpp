#include "gdb/api/breakpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"

namespace pycudadbg::gdb {
namespace {

bool has_source_extension(const core::Path& file) {
    return core::is_compiled_source(file) || file.extension() == ".py" || core::is_cython_source(file);
}

core::RequestError invalid(std::string_view text, std::string_view reason) {
    return core::RequestError(core::error("breakpoint.invalid", fmt::format("cannot break at `{}`: {}", text, reason),
                                          "write FILE:LINE or a function's name, then optionally ` if CONDITION`"));
}

// Where the first " if " or " if(" is.
std::size_t find_condition(std::string_view text) {
    const auto found = std::min(text.find(" if "), text.find(" if("));
    return found == std::string_view::npos && text.ends_with(" if") ? text.size() - 3 : found;
}

// The colon that ends a file's name. A path may hold colons and " if ", and so may a condition.
std::size_t find_file_end(std::string_view text) {
    for (auto colon = text.find(':'); colon != std::string_view::npos; colon = text.find(':', colon + 1)) {
        const auto before = text.substr(0, colon);
        const auto after = text.substr(colon + 1);
        if (after.starts_with(':') || before.ends_with(':')) continue;
        const bool has_line = core::parse_number<std::int64_t>(after.substr(0, find_condition(after))).has_value();
        if (has_source_extension(before) || (has_line && find_condition(before) == std::string_view::npos)) {
            return colon;
        }
    }
    return std::string_view::npos;
}

}  // namespace

Location parse_location(std::string_view text, const core::Path& folder) {
    text = core::trim(text);
    Location location;
    std::string_view place = text;
    if (const auto colon = find_file_end(text); colon != std::string_view::npos) {
        const auto file = text.substr(0, colon);
        const bool is_from_here = file.starts_with("./") || file.starts_with("../");
        location.file = (is_from_here ? folder / file : core::Path(file)).lexically_normal();
        if (file.empty()) throw invalid(text, "the file is missing");
        place.remove_prefix(colon + 1);
    }
    if (const auto condition = find_condition(place); condition != std::string_view::npos) {
        location.condition = core::trim(place.substr(condition + 3));
        if (location.condition.empty()) throw invalid(text, "the condition is missing");
        place = place.substr(0, condition);
    }
    place = core::trim(place);

    if (place.empty() || has_source_extension(place)) throw invalid(text, "the line or function is missing");
    if (place.starts_with('*')) throw invalid(text, "an address can be given only at the prompt");
    if (place.find_first_of("0123456789+-") == 0) {
        location.line = core::parse_number<int>(place).value_or(0);
        if (location.line <= 0) throw invalid(text, fmt::format("{} is not a line number", place));
        if (location.file.empty()) throw invalid(text, "the file is missing");
    } else {
        location.function = place;
    }
    return location;
}

std::string describe(const Location& location) {
    const std::string place = location.line > 0 ? std::to_string(location.line) : location.function;
    return location.file.empty() ? place : location.file.string() + ':' + place;
}

std::string describe(const Breakpoint& breakpoint) {
    return fmt::format("breakpoint {} ({})", breakpoint.number,
                       breakpoint.command.empty() ? describe(breakpoint.location) : breakpoint.command);
}

bool HitCondition::is_met_by(int hits) const {
    if (comparison == "%") return hits % count == 0;
    return core::contains(comparison, hits < count ? "<" : hits > count ? ">" : "=");
}

HitCondition parse_hit_condition(std::string_view text) {
    static constexpr auto comparisons = std::to_array<std::string_view>({"", "=", "==", "<", "<=", ">", ">=", "%"});
    if (core::trim(text).empty()) return {};
    const std::size_t digits = std::min(text.find_first_of("0123456789"), text.size());
    const std::string_view comparison = core::trim(text.substr(0, digits));
    const auto count = core::parse_number<int>(core::trim(text.substr(digits)));
    if (std::ranges::count(comparisons, comparison) == 0 || !count || (comparison == "%" && count == 0)) {
        throw core::RequestError(
            core::error("breakpoint.invalid", fmt::format("`{}` is not a count of hits", text),
                        "write 5 for the fifth, >= 5 for all from then on, or % 5 for every fifth"));
    }
    return {comparison.empty() ? "==" : std::string(comparison), *count};
}

bool may_be_python(const Location& location) {
    if (!location.file.empty()) return is_python_file(location.file) || !has_source_extension(location.file);
    return !location.function.empty() && location.function.find_first_of(":(< ") == std::string::npos;
}

core::SourceLine parse_line(const std::string& text, std::string_view option, const core::Path& folder) {
    const Location place = parse_location(text, folder);
    if (place.line == 0 || !place.condition.empty())
        throw core::FatalError(core::error("usage.invalid", fmt::format("{} {} is not a line", option, text),
                                           "write FILE:LINE, for a line of your Python"));
    return {place.file, place.line};
}

std::optional<core::Finding> move_to_line(Breakpoint& breakpoint, int line, std::string remedy) {
    const int wanted = breakpoint.location.line;
    if (wanted == 0 || line == 0 || line == wanted || breakpoint.moved_to) return std::nullopt;
    breakpoint.moved_to = line;
    return core::warning(
        "breakpoint.moved",
        fmt::format("{} moved to line {}, as line {} has no code to stop at", describe(breakpoint), line, wanted),
        std::move(remedy));
}

void Breakpoint::forget_run() {
    hits = hits_to_ignore = 0;
    binding = Binding::none;
    moved_to.reset();
    kernel_entries.clear();
    device_lines.clear();
    kernel_symbols.clear();
    obstacle.reset();
    has_bad_condition = ignores_hits = false;
}

Breakpoint& Breakpoints::add(Breakpoint breakpoint) {
    ++version_;
    breakpoint.number = ++last_number_;
    return breakpoints_[last_number_] = std::move(breakpoint);
}

void Breakpoints::remove(int number) { breakpoints_.erase(edit(number).number); }

void Breakpoints::require(const std::set<int>& numbers) const {
    for (const int number : numbers) static_cast<void>(at(number));
}

Breakpoint& Breakpoints::edit(int number) {
    ++version_;
    return at(number);
}

void Breakpoints::set_filters(const ExceptionFilters& filters) {
    if (filters.thrown_in_cpp && !filters_.thrown_in_cpp)
        add({.location = {.function = "__cxa_throw"}, .catches_throws = true});
    if (!filters.thrown_in_cpp)
        std::erase_if(breakpoints_, [](const auto& entry) { return entry.second.catches_throws; });
    filters_ = filters;
    ++version_;
}

void Breakpoints::drop_all() {
    were_dropped_ = true;
    set_filters({.uncaught_in_python = filters_.uncaught_in_python, .test_failures = filters_.test_failures});
    for (auto& [number, breakpoint] : breakpoints_) {
        if (breakpoint.enabled) breakpoint.was_dropped = true;
        breakpoint.enabled = false;
    }
}

const Breakpoint& Breakpoints::at(int number) const {
    const auto found = breakpoints_.find(number);
    if (found == breakpoints_.end()) {
        throw not_found(fmt::format("there is no breakpoint {}", number), "`info breakpoints` lists them");
    }
    return found->second;
}

}  // namespace pycudadbg::gdb
