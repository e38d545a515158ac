#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/launch/runtime_link.hpp"
#include "core/python/sources.hpp"
#include "core/stack/user_code.hpp"
#include "gdb/api/breakpoints.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/api/events.hpp"
#include "gdb/python/agent_messages.hpp"

namespace pycudadbg::gdb {

struct PythonStop {
    StopReason reason = StopReason::step;
    std::optional<int> breakpoint{};
    std::string detail{};
    core::Traceback traceback{};
};

// The launcher's side of the agent in runtime/agent. It holds our config until the agent asks for it,
// and the agent's news until its thread has trapped into the debugger.
class Agent {
public:
    Agent(core::ProcessId pid, Breakpoints& breakpoints, core::UserCode& user_code, const core::Libraries& libraries,
          Listener report)
        : pid_(pid),
          breakpoints_(breakpoints),
          user_code_(user_code),
          libraries_(libraries),
          report_(std::move(report)) {}

    // Lets it start, once the program has.
    void allow() { is_allowed_ = true; }
    [[nodiscard]] bool is_allowed() const { return is_allowed_; }

    // In a process that we have attached to, it is awaited until it has been loaded or has been given up.
    void await() { is_allowed_ = is_joined_ = true; }
    [[nodiscard]] bool is_joined() const { return is_joined_; }
    [[nodiscard]] bool is_awaited() const { return is_joined_ && is_allowed_ && !injected_call_; }
    void give_up(std::string_view why, std::string remedy);
    [[nodiscard]] bool can_step() const { return injected_call_ || is_awaited(); }

    core::PythonSources& sources() { return sources_; }

    // For a fork, whose agent has its parent's config but not its step.
    void inherit(const Agent& parent);

    // Where a thread can be sent to wake it. Null unless it has started.
    [[nodiscard]] core::Address injected_call() const { return injected_call_; }

    static bool is_for_it(const core::RuntimeReport& report) {
        return report.is<protocol::AgentOffered, protocol::AgentAsks>();
    }
    // It may be called from the event loop's callbacks.
    void on_report(const core::RuntimeReport& report);

    [[nodiscard]] bool would_stop_for(const core::RuntimeReport& report) const;

    // One that is starting asks for its config by itself.
    [[nodiscard]] bool has_started() const { return injected_call_ && heard_ > 0; }

    // Whether it must be woken, as it might otherwise pass one. That one is gone it learns when it asks to stop there.
    [[nodiscard]] bool has_unheard_breakpoints() const { return has_started() && last_addition_ > heard_; }

    // Call it after a change to the breakpoints.
    void sync();
    void set_step(std::optional<PythonStep> step);
    [[nodiscard]] const std::optional<PythonStep>& step() const { return step_; }

    // What the frame that a step was to finish has returned, once.
    core::Address take_returned() { return std::exchange(returned_, {}); }
    // Likewise the last exception that a step's frame has met.
    std::string take_raised() { return std::exchange(raised_, {}); }

    // Each is the version of the config that it has not asked for yet, or 0.
    [[nodiscard]] int unheard_breakpoints() const { return breakpoints_version_ > heard_ ? breakpoints_version_ : 0; }
    [[nodiscard]] int unheard_step() const { return step_ && step_version_ > heard_ ? step_version_ : 0; }

    // At a trap in the runtime. Nothing if it was not the agent's, or is no longer wanted.
    std::optional<PythonStop> take_stop(core::OsThreadId thread);

    // Where the other threads wait while a request is served.
    enum class Hold { nowhere, at_stops, at_any_event };

    // For the thread that it holds, which must then be resumed.
    void begin_request(core::OsThreadId thread, Fields request);
    [[nodiscard]] const std::optional<Fields>& result() const { return result_; }
    void hold_others(Hold hold);
    [[nodiscard]] bool has_thread_waiting_to_stop() const { return has_thread_waiting_to_stop_; }
    // Gives the breakpoints that other threads passed meanwhile.
    std::set<int> end_request();

    // So that it lets go of the objects that it has shown from a stop in compiled code.
    void wake_soon() { last_addition_ = breakpoints_version_ = ++version_; }

    // The request and the step were the debugger's. A stop that it had not taken yet is left for the next, if one
    // comes.
    void on_debugger_lost();
    [[nodiscard]] bool has_stops() const { return !stops_.empty(); }
    void forget_stops() { stops_.clear(); }

private:
    Fields answer(core::OsThreadId thread, agent_asks::Question question);
    void take_note(const agent_asks::Question& news);
    Fields config();
    [[nodiscard]] Fields breakpoints_in(const core::Path& file) const;
    Fields next_request(core::OsThreadId thread);
    [[nodiscard]] bool must_wait(core::OsThreadId thread, agent_asks::Turn::For question) const;
    void note_passed(const agent_asks::Stop& stop);
    [[nodiscard]] core::Path path_of(const std::string& file) const;
    void note_binding(const agent_asks::Bound& bound);
    bool wants_stop(core::OsThreadId thread, agent_asks::Stop stop);
    [[nodiscard]] bool is_still_wanted(const agent_asks::Stop& stop) const;
    [[nodiscard]] Breakpoint* enabled_breakpoint(int number) const;
    std::optional<PythonStop> take_hits(const agent_asks::Stop& stop);

    core::ProcessId pid_;
    Breakpoints& breakpoints_;
    core::UserCode& user_code_;
    const core::Libraries& libraries_;
    Listener report_;
    core::PythonSources sources_;
    bool is_allowed_ = false;
    bool is_joined_ = false;
    core::Address injected_call_;

    Fields breakpoint_fields_;
    bool stops_at_raise_ = false;
    std::optional<PythonStep> step_;
    core::Address returned_;
    std::string raised_;
    std::optional<int> synced_breakpoints_;  // Their version.
    int version_ = 1;
    int breakpoints_version_ = 0;
    int last_addition_ = 0;
    int step_version_ = 0;
    int heard_ = 0;

    std::map<core::OsThreadId, agent_asks::Stop> stops_;
    std::optional<core::OsThreadId> asked_thread_;
    Fields request_;
    std::optional<Fields> result_;
    std::set<int> passed_;
    Hold hold_ = Hold::nowhere;
    bool has_thread_waiting_to_stop_ = false;
    std::vector<core::Descriptor> waiting_threads_;  // Each goes on when its connection is closed.
};

}  // namespace pycudadbg::gdb
