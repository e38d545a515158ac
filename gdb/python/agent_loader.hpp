#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "core/launch/joining.hpp"
#include "core/python/remote_script.hpp"
#include "gdb/mi/threads.hpp"
#include "gdb/python/agent.hpp"
#include "gdb/stack/stacks.hpp"
#include "gdb/symbols/symbols.hpp"

namespace pycudadbg::gdb {

// Gets the agent into a process that we have attached to, through a thread that SafePoints has found in the
// interpreter's loop. That thread first opens the runtime, unless the process has it. If it may run Python there, it
// starts the agent at once. Otherwise that is left to its next safe point: by remote execution where Python has it, or
// by the runtime. Until the agent starts, each thread that comes to a place where Python may run is sent there too, so
// that none goes on without it.
class AgentLoader {
public:
    struct Parts {
        MiClient& debugger;
        Threads& threads;
        Stacks& stacks;
        Symbols& symbols;
        core::Libraries& libraries;
        Agent& agent;
        core::ProcessId pid;
        const core::JoiningFolder* folder;  // Null unless the agent is to be loaded.
        std::function<void()> interrupt;
    };

    explicit AgentLoader(Parts parts) : parts_(std::move(parts)) {}

    // For each debugger, once it has met the libraries.
    void take_over();

    // Whether it needs a thread.
    [[nodiscard]] bool is_due() const { return parts_.agent.is_awaited() && !has_sent_thread_; }
    [[nodiscard]] bool is_under_way() const { return parts_.agent.is_awaited() && !is_due(); }
    [[nodiscard]] bool wants(ThreadNumber thread) const {
        return parts_.agent.is_awaited() && !joining_threads_.contains(thread);
    }
    [[nodiscard]] bool is_opening_in(ThreadNumber thread) const { return openings_.contains(thread); }
    void send(ThreadNumber thread, bool may_run_python);
    // False if the breakpoint is not the one at which that thread is back.
    bool take_hit(int debugger_number, ThreadNumber thread);

    // The agent has a breakpoint for its traps, which unlike an `int3` cannot outlive the debugger.
    [[nodiscard]] bool is_trap(int debugger_number) const { return debugger_number == trap_; }

    // It may be called from the event loop's callbacks.
    void fail(std::string_view why, std::string remedy = "start it with `pycudadbg run`");
    void leave();

private:
    struct Opening {
        processor::Registers home;
        bool may_run_python;
        int breakpoint;
    };

    void fail_if_refused(const std::function<void()>& work);
    bool adopt_runtime();
    [[nodiscard]] core::Address write_opener() const;
    void open_runtime(ThreadNumber thread, bool may_run_python);
    void start_agent(ThreadNumber thread, bool may_run_python);
    bool request_script(ThreadNumber thread);
    [[nodiscard]] core::Address runtime_export(const char* name) const { return runtime_->find_export(name).value(); }

    Parts parts_;
    core::LibraryPointer runtime_;
    core::Path runtime_path_;
    std::optional<int> trap_;
    core::Address opener_;
    std::map<ThreadNumber, Opening> openings_;
    std::set<ThreadNumber> joining_threads_;  // Those that were sent from where Python may run.
    std::optional<core::RemoteScript> script_;
    bool has_sent_thread_ = false;
};

}  // namespace pycudadbg::gdb
