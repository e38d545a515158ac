#include "gdb/target/breakpoint_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

void apply_or_undo(Run& run, const std::function<void()>& undo) {
    try {
        run.apply_breakpoints();
    } catch (const core::RequestError&) {
        undo();
        run.apply_breakpoints();  // A debugger or another process may have taken a part of it.
        throw;
    }
}

}  // namespace

const Breakpoint& BreakpointTable::add(Breakpoint wanted, Run& run) {
    if (std::holds_alternative<PostMortem>(run.options().program))
        throw not_possible("this is a core file, so nothing can run to a breakpoint");
    const Location& location = wanted.location;
    const Process* process = run.processes().in_view();
    if (is_python_file(location.file) && process != nullptr && !process->controls_python()) {
        core::Finding why = python_is_not_controlled("cannot break at " + describe(location)).finding();
        throw core::RequestError(core::error("breakpoint.unsupported", std::move(why.cause), std::move(why.remedy)));
    }
    wanted.is_for_users_files = is_python_file(location.file) && location.file.is_relative() &&
                                (user_code_.claims(location.file) || !user_code_.sources(location.file).empty());
    if (!location.file.empty() && !wanted.is_for_users_files) user_code_.claim(location.file);
    const Breakpoint& breakpoint = breakpoints_.add(std::move(wanted));
    if (run.has_begun()) run.history().intermittent.insert(breakpoint.number);
    if (run.is_launched()) anchors_.add(breakpoint, run.folder());
    apply_or_undo(run, [&, number = breakpoint.number] { breakpoints_.remove(number); });
    return breakpoint;
}

void BreakpointTable::edit(const request::EditBreakpoints& change, Run& run) {
    breakpoints_.require(change.numbers);
    std::vector<Breakpoint> originals;
    for (const int number : change.numbers) {
        Breakpoint& breakpoint = breakpoints_.edit(number);
        originals.push_back(breakpoint);
        if (change.enabled) breakpoint.enabled = *change.enabled;
        if (change.hit_condition) breakpoint.hit_condition = *change.hit_condition;
        if (change.log_message) breakpoint.log_message = *change.log_message;
        if (change.condition) {
            breakpoint.location.condition = *change.condition;
            breakpoint.has_bad_condition = false;
        }
    }
    apply_or_undo(run, [&] {
        for (const Breakpoint& original : originals) breakpoints_.edit(original.number) = original;
    });
    for (const Breakpoint& original : originals) {
        const bool has_new_condition = change.condition && change.condition != original.location.condition;
        if (!change.enabled.value_or(original.enabled) || (has_new_condition && run.has_begun()))
            run.history().intermittent.insert(original.number);
    }
}

void BreakpointTable::remove(const std::set<int>& numbers, Run& run) {
    breakpoints_.require(numbers);
    for (const int number : numbers) breakpoints_.remove(number);
    run.apply_breakpoints();
}

void BreakpointTable::drop_all(Run& run) {
    breakpoints_.drop_all();
    for (const auto& entry : breakpoints_.all()) run.history().intermittent.insert(entry.first);
    run.apply_breakpoints();
}

void BreakpointTable::set_filters(const ExceptionFilters& filters, Run& run) {
    breakpoints_.set_filters(filters);
    run.apply_breakpoints();
}

// A library that is older than its source still has the old lines.
void BreakpointTable::renew_after(Run& run) {
    const auto& launch = std::get<core::LaunchOptions>(run.options().program);
    const auto has_old_code = [&](const core::Path& source) {
        if (launch.debug_build == core::DebugBuildUse::build_first) return false;
        return run.options().replayed != nullptr ||
               std::ranges::any_of(run.history().libraries, [&](const core::LibraryPointer& library) {
                   std::error_code missing;
                   return library->debug_info() != nullptr && user_code_.owns(*library) &&
                          library->debug_info()->has_source(source) &&
                          last_write_time(library->path(), missing) < last_write_time(source, missing);
               });
    };
    unbound_reasons_.clear();
    for (const auto& [number, old] : std::map(breakpoints_.all())) {
        if (!old.command.empty()) {
            breakpoints_.remove(number);
            front_end_(Message{fmt::format("Deleted {}, which was for the last run.\n", describe(old))});
            continue;
        }
        Breakpoint& breakpoint = breakpoints_.at(number);
        breakpoint.forget_run();
        breakpoint.location.line = anchors_.follow(breakpoint, has_old_code);
        if (breakpoint.location != old.location)
            front_end_(Message{
                fmt::format("Breakpoint {} has followed its line to {}.\n", number, describe(breakpoint.location))});
    }
}

std::optional<std::string> BreakpointTable::why_unbound(const Breakpoint& breakpoint, Run& run) {
    if (breakpoint.binding != Breakpoint::Binding::none && !breakpoint.has_bad_condition) return std::nullopt;
    // Finding the reason takes a search, so it waits for a stop, and is kept until more code has been loaded.
    const bool is_python = is_python_file(breakpoint.location.file);
    const std::size_t libraries = is_python ? 0 : run.processes().most_libraries_at_a_stop();
    const auto [known, is_new] =
        unbound_reasons_.try_emplace(breakpoint.number, 0, "no code has been found for it yet");
    if (is_new && is_python) {
        const auto lines = core::read_source_lines(breakpoint.location.file);
        if (lines && breakpoint.location.line <= std::ssize(*lines)) known->second.second.reset();
    }
    if (libraries > known->second.first || breakpoint.has_bad_condition) {
        RunHistory history = run.processes().history();
        history.was_cut_short = true;
        known->second = {libraries, explain_unbound(breakpoint, history, user_code_)};
    }
    return known->second.second;
}

void BreakpointTable::explain_those_never_hit(Run& run) {
    for (const auto& [number, breakpoint] : breakpoints_.all()) {
        const bool was_wanted =
            (breakpoint.enabled || breakpoint.was_dropped) && breakpoint.command.empty() && !breakpoint.catches_throws;
        if (was_wanted && breakpoint.hits == 0 && (run.options().explains_unreached || why_unbound(breakpoint, run)))
            front_end_(explain_never_hit(breakpoint, run.history(), user_code_));
    }
}

}  // namespace pycudadbg::gdb
