#include "gdb/python/agent.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/process/proc.hpp"
#include "core/util/python_text.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

using agent_asks::Turn;

agent_asks::Question question_in(const core::RuntimeReport& report) {
    const auto* asks = report.as<protocol::AgentAsks>();
    return asks != nullptr ? agent_asks::decode(report.fields_of(asks->question)) : agent_asks::Question{};
}

}  // namespace

void Agent::on_report(const core::RuntimeReport& report) {
    if (!is_allowed_) return;
    if (const auto* offer = report.as<protocol::AgentOffered>()) {
        injected_call_ = {offer->injected_call};
        return report.answer(protocol::Answer::proceed);
    }
    agent_asks::Question question = question_in(report);
    const auto* turn = std::get_if<Turn>(&question);
    if (turn == nullptr) return report.answer(answer(report.thread, std::move(question)));
    if (!must_wait(report.thread, turn->question)) return;
    waiting_threads_.emplace_back(fcntl(report.connection.get(), F_DUPFD_CLOEXEC, 0));
    has_thread_waiting_to_stop_ = has_thread_waiting_to_stop_ || turn->question != Turn::For::config;
}

bool Agent::must_wait(core::OsThreadId thread, Turn::For question) const {
    if (hold_ == Hold::nowhere || thread == asked_thread_) return false;
    if (question == Turn::For::config) return hold_ == Hold::at_any_event;
    return question == Turn::For::stop || stops_.contains(thread);
}

void Agent::inherit(const Agent& parent) {
    is_allowed_ = parent.is_allowed_;
    injected_call_ = parent.injected_call_;
    sources_ = parent.sources_;
    breakpoint_fields_ = parent.breakpoint_fields_;
    stops_at_raise_ = parent.stops_at_raise_;
    version_ = parent.version_ + 1;
    breakpoints_version_ = parent.breakpoints_version_;
    last_addition_ = parent.last_addition_;
    heard_ = parent.heard_;
    sync();
}

bool Agent::would_stop_for(const core::RuntimeReport& report) const {
    const agent_asks::Question question = question_in(report);
    const auto* stop = std::get_if<agent_asks::Stop>(&question);
    return is_allowed_ && stop != nullptr && is_still_wanted(*stop);
}

Fields Agent::answer(core::OsThreadId thread, agent_asks::Question question) {
    using namespace agent_asks;
    const Fields wait = {"wait"};
    if (std::holds_alternative<Config>(question)) return must_wait(thread, Turn::For::config) ? wait : config();
    if (std::holds_alternative<Request>(question))
        return must_wait(thread, Turn::For::request) ? wait : next_request(thread);
    if (auto* stop = std::get_if<agent_asks::Stop>(&question))
        return must_wait(thread, Turn::For::stop) ? wait : yes_or_no(wants_stop(thread, std::move(*stop)));
    if (const auto* asked = std::get_if<IsUsers>(&question))
        return yes_or_no(user_code_.owns_python(path_of(asked->file), libraries_));
    if (const auto* asked = std::get_if<BreakpointsIn>(&question)) return breakpoints_in(path_of(asked->file));
    if (auto* result = std::get_if<Result>(&question); result != nullptr && thread == asked_thread_) {
        result_ = std::move(result->fields);
        return yes_or_no(true);
    }
    take_note(question);
    return {};
}

void Agent::take_note(const agent_asks::Question& news) {
    using namespace agent_asks;
    if (const auto* bound = std::get_if<agent_asks::Bound>(&news)) note_binding(*bound);
    if (const auto* returned = std::get_if<Returned>(&news);
        returned != nullptr && returned->step_version == step_version_)
        returned_ = returned->object;
    if (const auto* raised = std::get_if<Raised>(&news); raised != nullptr && raised->step_version == step_version_)
        raised_ = raised->exception;
    if (const auto* printed = std::get_if<Printed>(&news)) report_(Message{printed->text + '\n'});
    if (const auto* source = std::get_if<Source>(&news)) sources_.add(source->file, source->text);
    if (std::holds_alternative<NoToolId>(news)) {
        report_(core::warning("python.not-controlled",
                              "the program has taken all six tool ids of sys.monitoring, so no Python breakpoint or "
                              "step can stop it until it frees one",
                              "run it with one tool fewer; C++ and kernels can still be debugged"));
    }
}

void Agent::give_up(std::string_view why, std::string remedy) {
    if (!std::exchange(is_allowed_, false)) return;
    injected_call_ = {};
    report_(core::warning(
        "python.not-controlled",
        fmt::format("Python cannot be stopped, stepped or evaluated in process {}, as {}", core::number(pid_), why),
        std::move(remedy) + "; C++ and kernels can still be debugged"));
}

Fields Agent::breakpoints_in(const core::Path& file) const {
    Fields numbers;
    for (const auto& [number, breakpoint] : breakpoints_.all()) {
        const bool is_meant = core::has_tail(file, breakpoint.location.file) &&
                              (!breakpoint.is_for_users_files || user_code_.owns_python(file, libraries_));
        const int line = breakpoint.location.line;
        if (is_meant && !core::code_string_around(file, line).contains(line)) numbers.push_back(std::to_string(number));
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
    heard_ = version_;
    return encode({version_, breakpoints_version_, stops_at_raise_, step_ ? step_version_ : 0,
                   step_.value_or(PythonStep{}), breakpoint_fields_});
}

core::Path Agent::path_of(const std::string& file) const {
    if (file.starts_with('<') || file.starts_with('/')) return core::Path(file).lexically_normal();
    return core::resolved(core::proc_path(pid_, "cwd") / file);
}

void Agent::sync() {
    if (std::exchange(synced_breakpoints_, breakpoints_.version()) == breakpoints_.version()) return;
    Fields fields;
    for (const auto& [number, breakpoint] : breakpoints_.all()) {
        if (breakpoint.enabled && !breakpoint.catches_throws && may_be_python(breakpoint.location))
            append_breakpoint(fields, breakpoint);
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
    raised_.clear();
}

void Agent::note_binding(const agent_asks::Bound& bound) {
    Breakpoint* breakpoint = enabled_breakpoint(bound.breakpoint);
    if (breakpoint == nullptr) return;
    breakpoint->binding = std::max(breakpoint->binding, Breakpoint::Binding::python);
    if (const auto finding = move_to_line(*breakpoint, bound.line, "")) report_(*finding);
}

Breakpoint* Agent::enabled_breakpoint(int number) const {
    return breakpoints_.all().contains(number) && breakpoints_.at(number).enabled ? &breakpoints_.at(number) : nullptr;
}

bool Agent::wants_stop(core::OsThreadId thread, agent_asks::Stop stop) {
    if (asked_thread_) {
        note_passed(stop);
        return false;
    }
    std::erase_if(stop.hits, [this](const auto& hit) {
        Breakpoint* breakpoint = enabled_breakpoint(hit.breakpoint);
        if (breakpoint == nullptr || breakpoint->hits_to_ignore == 0) return false;
        --breakpoint->hits_to_ignore;
        return true;
    });
    if (!is_still_wanted(stop)) return false;
    stops_[thread] = std::move(stop);
    return true;
}

void Agent::note_passed(const agent_asks::Stop& stop) {
    for (const auto& hit : stop.hits) {
        if (enabled_breakpoint(hit.breakpoint) != nullptr) passed_.insert(hit.breakpoint);
    }
}

bool Agent::is_still_wanted(const agent_asks::Stop& stop) const {
    using Reason = agent_asks::Stop::Reason;
    switch (stop.reason) {
        case Reason::step: return step_ && stop.step_version == step_version_;
        case Reason::call: return !breakpoints_.were_dropped();
        case Reason::raised: return stops_at_raise_;
        case Reason::uncaught: return breakpoints_.filters().uncaught_in_python;
        case Reason::failure: return breakpoints_.filters().test_failures;
        default:
            return std::ranges::any_of(
                stop.hits, [this](const auto& hit) { return enabled_breakpoint(hit.breakpoint) != nullptr; });
    }
}

std::optional<PythonStop> Agent::take_stop(core::OsThreadId thread) {
    auto entry = stops_.extract(thread);
    if (!entry || !is_still_wanted(entry.mapped())) return std::nullopt;
    agent_asks::Stop& stop = entry.mapped();
    using Reason = agent_asks::Stop::Reason;
    switch (stop.reason) {
        case Reason::step:
            if (step_->goal == PythonStep::Goal::anywhere) return PythonStop{StopReason::interrupt};
            return PythonStop{step_->goal == PythonStep::Goal::start ? StopReason::entry : StopReason::step};
        case Reason::call: return PythonStop{.reason = StopReason::breakpoint, .detail = "a call of breakpoint()"};
        case Reason::breakpoint: return take_hits(stop);
        default:
            return PythonStop{stop.reason == Reason::failure ? StopReason::test_failure : StopReason::exception,
                              {},
                              std::move(stop.exception),
                              std::move(stop.traceback)};
    }
}

std::optional<PythonStop> Agent::take_hits(const agent_asks::Stop& stop) {
    std::optional<PythonStop> first;
    for (const auto& [number, raised] : stop.hits) {
        Breakpoint* breakpoint = enabled_breakpoint(number);
        if (breakpoint == nullptr) continue;
        if (!first) first = {StopReason::breakpoint, number, raised.empty() ? "" : "its condition raised " + raised};
        ++breakpoint->hits;
        if (breakpoint->temporary) breakpoints_.remove(number);
    }
    return first;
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

}  // namespace pycudadbg::gdb
