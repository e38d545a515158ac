#include "gdb/python/agent.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>

#include "core/process/proc.hpp"
#include "core/python/layout.hpp"
#include "core/stack/merge.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

using Fields = Agent::Fields;

std::string flag(bool value) { return value ? "1" : "0"; }

const std::string& field(const Fields& fields, std::size_t index) {
    static const std::string missing;
    return index < fields.size() ? fields[index] : missing;
}

int integer(const Fields& fields, std::size_t index) {
    return core::parse_number<int>(field(fields, index)).value_or(0);
}

}  // namespace

void Agent::on_report(const core::RuntimeReport& report) {
    if (!is_allowed_) return;
    if (report.topic == protocol::Topic::agent_offered) {
        injected_call_ = {report.address};
        return report.answer(protocol::Answer::proceed);
    }
    const Fields question = report.question();
    if (field(question, 0) != "turn") {
        report.answer(must_wait(report.thread, field(question, 0)) ? Fields{"wait"} : answer(report.thread, question));
    } else if (must_wait(report.thread, field(question, 1))) {
        waiting_threads_.emplace_back(fcntl(report.connection.get(), F_DUPFD_CLOEXEC, 0));
        has_thread_waiting_to_stop_ = has_thread_waiting_to_stop_ || field(question, 1) != "config";
    }
}

bool Agent::must_wait(core::OsThreadId thread, std::string_view topic) const {
    if (hold_ == Hold::nowhere || thread == asked_thread_) return false;
    return topic == "stop" || (topic == "request" && stops_.contains(thread)) ||
           (topic == "config" && hold_ == Hold::at_any_event);
}

void Agent::inherit(const Agent& parent) {
    is_allowed_ = parent.is_allowed_;
    injected_call_ = parent.injected_call_;
    breakpoint_fields_ = parent.breakpoint_fields_;
    stops_at_raise_ = parent.stops_at_raise_;
    version_ = parent.version_ + 1;
    breakpoints_version_ = parent.breakpoints_version_;
    last_addition_ = parent.last_addition_;
    heard_ = parent.heard_;
    sync();
}

bool Agent::would_stop_for(const core::RuntimeReport& report) const {
    const Fields question = report.question();
    return is_allowed_ && field(question, 0) == "stop" && is_still_wanted({question.begin() + 1, question.end()});
}

Fields Agent::answer(core::OsThreadId thread, const Fields& question) {
    const std::string& topic = field(question, 0);
    if (topic == "config") return config();
    if (topic == "is-users") return {flag(user_code_.owns_python(path_of(field(question, 1)), libraries_))};
    if (topic == "stop") return {flag(wants_stop(thread, {question.begin() + 1, question.end()}))};
    if (topic == "bound") note_binding(integer(question, 1), integer(question, 2));
    if (topic == "returned" && integer(question, 1) == step_version_)
        returned_ = {core::parse_number<std::uint64_t>(field(question, 2)).value_or(0)};
    if (topic == "request") return next_request(thread);
    if (topic == "no-tool-id") {
        report_(core::warning("python.not-controlled",
                              "the program has taken all six tool ids of sys.monitoring, so no Python breakpoint or "
                              "step can stop it until it frees one",
                              "run it with one tool fewer; C++ and kernels can still be debugged"));
    }
    if (topic == "result" && thread == asked_thread_) {
        result_.emplace(question.begin() + 1, question.end());
        return {flag(true)};
    }
    Fields numbers;
    if (topic == "breakpoints-in") {
        const core::Path file = path_of(field(question, 1));
        for (const auto& [number, breakpoint] : breakpoints_.all()) {
            const bool is_meant = core::has_tail(file, breakpoint.location.file) &&
                                  (!breakpoint.is_for_users_files || user_code_.owns_python(file, libraries_));
            if (is_meant) numbers.push_back(std::to_string(number));
        }
    }
    return numbers;
}

// A thread whose stop is still here has trapped during another's request, and the debugger has let it go on.
Fields Agent::next_request(core::OsThreadId thread) {
    if (thread == asked_thread_) return std::exchange(request_, {});
    if (!stops_.contains(thread)) return {};
    if (!asked_thread_) return {"trap-again"};
    note_passed(stops_.extract(thread).mapped());
    return {};
}

Fields Agent::config() {
    static constexpr auto goals = std::to_array<const char*>({"start", "line", "end", "instruction"});
    heard_ = version_;
    const PythonStep step = step_.value_or(PythonStep{});
    Fields fields = {std::to_string(version_),
                     std::to_string(breakpoints_version_),
                     flag(stops_at_raise_),
                     std::to_string(step_ ? step_version_ : 0),
                     goals.at(static_cast<std::size_t>(step.goal)),
                     std::to_string(step.pthread.value),
                     std::to_string(step.height),
                     flag(step.enters)};
    fields.insert(fields.end(), breakpoint_fields_.begin(), breakpoint_fields_.end());
    return fields;
}

core::Path Agent::path_of(const std::string& file) const {
    if (file.starts_with('<') || file.starts_with('/')) return core::Path(file).lexically_normal();
    return core::resolved(core::proc_path(pid_, "cwd") / file);
}

void Agent::sync() {
    Fields fields;
    for (const auto& [number, breakpoint] : breakpoints_.all()) {
        const Location& location = breakpoint.location;
        if (!breakpoint.enabled || breakpoint.catches_throws || !may_be_python(location)) continue;
        fields.insert(fields.end(), {std::to_string(number), location.file.filename(), std::to_string(location.line),
                                     location.function, location.condition});
    }
    if (fields == breakpoint_fields_ && stops_at_raise_ == breakpoints_.filters().raised_in_python) return;
    if (core::join(fields, " ").size() > protocol::longest_answer - 1'000) {
        throw core::RequestError(core::error("breakpoint.invalid",
                                             "the Python breakpoints and their conditions are too long",
                                             "delete some, or move a long condition into a function"));
    }
    const bool only_removes =
        fields.size() < breakpoint_fields_.size() || (fields.empty() && !breakpoints_.filters().raised_in_python);
    breakpoint_fields_ = std::move(fields);
    stops_at_raise_ = breakpoints_.filters().raised_in_python;
    breakpoints_version_ = ++version_;
    if (!only_removes) last_addition_ = version_;
}

void Agent::set_step(std::optional<PythonStep> step) {
    if (step || step_) step_version_ = ++version_;
    step_ = step;
    returned_ = {};
}

void Agent::note_binding(int number, int line) {
    Breakpoint* breakpoint = enabled_breakpoint(std::to_string(number));
    if (breakpoint == nullptr) return;
    breakpoint->binding = std::max(breakpoint->binding, Breakpoint::Binding::python);
    if (const auto finding = move_to_line(*breakpoint, line, "")) report_(*finding);
}

Breakpoint* Agent::enabled_breakpoint(const std::string& number) const {
    const auto found = breakpoints_.all().find(core::parse_number<int>(number).value_or(0));
    return found != breakpoints_.all().end() && found->second.enabled ? &breakpoints_.at(found->first) : nullptr;
}

// A report is its reason, then its details. For breakpoints those are each one's number and what its condition raised.
bool Agent::wants_stop(core::OsThreadId thread, Fields report) {
    if (asked_thread_) {
        note_passed(report);
        return false;
    }
    for (std::size_t at = 1; field(report, 0) == "breakpoint" && at < report.size(); at += 2) {
        Breakpoint* breakpoint = enabled_breakpoint(report[at]);
        if (breakpoint == nullptr || breakpoint->hits_to_ignore == 0) continue;
        --breakpoint->hits_to_ignore;
        report[at].clear();
    }
    if (!is_still_wanted(report)) return false;
    stops_[thread] = std::move(report);
    return true;
}

void Agent::note_passed(const Fields& report) {
    for (std::size_t at = 1; field(report, 0) == "breakpoint" && at < report.size(); at += 2) {
        if (const Breakpoint* breakpoint = enabled_breakpoint(report[at])) passed_.insert(breakpoint->number);
    }
}

bool Agent::is_still_wanted(const Fields& report) const {
    const std::string& reason = field(report, 0);
    if (reason == "step") return step_ && integer(report, 1) == step_version_;
    if (reason == "call") return !breakpoints_.were_dropped();
    if (reason == "raised") return stops_at_raise_;
    if (reason == "uncaught") return breakpoints_.filters().uncaught_in_python;
    for (std::size_t at = 1; at < report.size(); at += 2) {
        if (enabled_breakpoint(report[at]) != nullptr) return true;
    }
    return false;
}

std::optional<PythonStop> Agent::take_stop(core::OsThreadId thread) {
    const auto entry = stops_.extract(thread);
    if (!entry || !is_still_wanted(entry.mapped())) return std::nullopt;
    const Fields& report = entry.mapped();
    const std::string& reason = field(report, 0);
    if (reason == "step")
        return PythonStop{step_->goal == PythonStep::Goal::start ? StopReason::entry : StopReason::step};
    if (reason == "call") return PythonStop{.reason = StopReason::breakpoint, .detail = "a call of breakpoint()"};
    if (reason == "breakpoint") return take_hits(report);
    return PythonStop{
        .reason = StopReason::exception,
        .detail = field(report, 1),
        .traceback = core::traceback_in(std::span(report).subspan(std::min<std::size_t>(2, report.size())))};
}

std::optional<PythonStop> Agent::take_hits(const Fields& report) {
    std::optional<PythonStop> stop;
    for (std::size_t at = 1; at < report.size(); at += 2) {
        Breakpoint* breakpoint = enabled_breakpoint(report[at]);
        if (breakpoint == nullptr) continue;
        const std::string& raised = field(report, at + 1);
        if (!stop)
            stop = {StopReason::breakpoint, breakpoint->number, raised.empty() ? "" : "its condition raised " + raised};
        ++breakpoint->hits;
        if (breakpoint->temporary) breakpoints_.remove(breakpoint->number);
    }
    return stop;
}

void Agent::begin_request(core::OsThreadId thread, Fields request) {
    asked_thread_ = thread;
    request_ = std::move(request);
    result_.reset();
    hold_others(Hold::at_any_event);
}

// Those that must still wait will ask again.
void Agent::hold_others(Hold hold) {
    hold_ = hold;
    has_thread_waiting_to_stop_ = false;
    waiting_threads_.clear();
}

std::set<int> Agent::end_request() {
    hold_others(Hold::nowhere);
    asked_thread_.reset();
    return std::exchange(passed_, {});
}

void Agent::on_debugger_lost() {
    end_request();
    if (step_ && step_->goal != PythonStep::Goal::start) set_step(std::nullopt);
}

core::RequestError python_is_not_controlled(std::string_view what) {
    return core::RequestError(core::error(
        "python.not-controlled",
        fmt::format("{}, as Python can be stopped, stepped and evaluated only in CPython 3.{} to 3.{} under `run`",
                    what, core::oldest_python_minor, core::newest_python_minor),
        "start it with `pycudadbg run`; here C++ and kernels can still be debugged"));
}

}  // namespace pycudadbg::gdb
