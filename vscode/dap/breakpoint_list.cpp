#include "vscode/dap/breakpoint_list.hpp"

#include <algorithm>

namespace pycudadbg::vscode::dap {
namespace {

gdb::Breakpoint breakpoint_for(const core::Path& file, const Json& wanted, const core::Path& folder) {
    gdb::Breakpoint breakpoint{.location = {.file = file}};
    if (file.empty()) {
        breakpoint.location = gdb::parse_location(wanted.at("name").get<std::string>(), folder);
    } else {
        breakpoint.location.line = wanted.at("line");
        if (breakpoint.location.line <= 0) throw gdb::refusal("lines are counted from 1");
    }
    if (const std::string condition = wanted.value("condition", ""); !condition.empty())
        breakpoint.location.condition = condition;
    breakpoint.hit_condition = gdb::parse_hit_condition(wanted.value("hitCondition", ""));
    breakpoint.log_message = wanted.value("logMessage", "");
    return breakpoint;
}

}  // namespace

Json BreakpointList::replace(const core::Path& file, const Json& wanted) {
    std::vector<Entry> old = std::exchange(entries_[file], {});
    std::vector<Entry>& entries = entries_[file];
    // One that has not changed keeps its count of hits.
    for (const Json& each : wanted) {
        const auto same = std::ranges::find(old, each, &Entry::wanted);
        entries.push_back(same != old.end() ? std::move(*same) : Entry{++last_id_, each});
        if (same != old.end()) old.erase(same);
    }
    if (job_ != nullptr) {
        std::set<int> gone;
        for (const Entry& entry : old) {
            if (job_->breakpoints().all().contains(entry.number)) gone.insert(entry.number);
        }
        job_->ask(gdb::request::DeleteBreakpoints{gone});
    }
    Json states = Json::array();
    for (Entry& entry : entries) {
        if (job_ != nullptr && !job_->breakpoints().all().contains(entry.number)) add_to_job(file, entry);
        states.push_back(entry.reported = state_of(entry));
    }
    return states;
}

void BreakpointList::set_filters(const gdb::ExceptionFilters& filters) {
    filters_ = filters;
    if (job_ != nullptr) job_->ask(gdb::request::SetFilters{filters});
}

void BreakpointList::serve(gdb::Job* job) {
    job_ = job;
    if (job == nullptr) return;
    set_filters(filters_);
    for (auto& [file, entries] : entries_) {
        for (Entry& entry : entries) add_to_job(file, entry);
    }
}

void BreakpointList::add_to_job(const core::Path& file, Entry& entry) {
    entry.number = 0;
    try {
        entry.number =
            job_->ask(gdb::request::AddBreakpoint{breakpoint_for(file, entry.wanted, job_->folder())}).number;
        entry.refusal.clear();
    } catch (const core::RequestError& refusal) {
        entry.refusal = spell_out(refusal.finding());
    } catch (const Json::exception&) {
        entry.refusal = "the editor has not described it as the protocol does";
    }
}

Json BreakpointList::state_of(const Entry& entry) const {
    Json state = {{"id", entry.id}, {"verified", false}};
    if (job_ == nullptr || !job_->breakpoints().all().contains(entry.number)) {
        const bool is_waiting = job_ == nullptr && entry.refusal.empty();
        state["message"] = is_waiting              ? "the program has not started"
                           : entry.refusal.empty() ? "it was deleted in the console"
                                                   : entry.refusal;
        state["reason"] = is_waiting ? "pending" : "failed";
        return state;
    }
    const gdb::Breakpoint& breakpoint = job_->breakpoints().all().at(entry.number);
    if (const auto why = job_->ask(gdb::request::ExplainUnbound{entry.number})) {
        state["message"] = *why;
        state["reason"] = breakpoint.has_bad_condition ? "failed" : "pending";
    } else {
        state["verified"] = true;
    }
    if (breakpoint.location.line > 0 && entry.wanted.contains("line"))
        state["line"] = breakpoint.moved_to.value_or(breakpoint.location.line);
    return state;
}

void BreakpointList::report_changes() {
    if (job_ == nullptr) return;
    for (auto& [file, entries] : entries_) {
        for (Entry& entry : entries) {
            const Json state = state_of(entry);
            if (std::exchange(entry.reported, state) != state)
                editor_.send_event("breakpoint", {{"reason", "changed"}, {"breakpoint", state}});
        }
    }
}

Json BreakpointList::ids_of(int number) const {
    Json ids = Json::array();
    for (const auto& [file, entries] : entries_) {
        const auto found = std::ranges::find(entries, number, &Entry::number);
        if (found != entries.end()) ids.push_back(found->id);
    }
    return ids;
}

}  // namespace pycudadbg::vscode::dap
