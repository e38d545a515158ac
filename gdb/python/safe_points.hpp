#pragma once

#include <map>
#include <vector>

#include "gdb/python/agent.hpp"
#include "gdb/python/agent_loader.hpp"
#include "gdb/stack/stacks.hpp"

namespace pycudadbg::gdb {

// Gets news to the agent from a stop outside it, before any Python line runs. It waits for a thread to return into
// the interpreter's loop or to start a new one, where that thread holds the GIL, and makes it call the runtime from
// there. In a process that has no agent yet, that thread is given to the AgentLoader.
class SafePoints {
public:
    SafePoints(MiClient& debugger, Threads& threads, Stacks& stacks, const core::Libraries& libraries,
               const Agent& agent, AgentLoader& loader, core::ProcessId pid)
        : debugger_(debugger),
          threads_(threads),
          stacks_(stacks),
          libraries_(libraries),
          agent_(agent),
          loader_(loader),
          pid_(pid) {}

    // Just before the program runs. It may change which thread is selected.
    void arm_if_due();

    // Makes the next Python line of each thread an event, though there is no news.
    void arm_to_wake();

    // Raises KeyboardInterrupt in the thread, once that is running Python.
    void arm_to_interrupt(ThreadNumber thread);

    void disarm();

    // If the breakpoint is one of these, the thread is made to call the runtime.
    bool take_hit(int debugger_number, ThreadNumber thread);

    [[nodiscard]] bool is_agents_trap(int debugger_number) const { return loader_.is_trap(debugger_number); }
    [[nodiscard]] bool is_loading_agent_in(ThreadNumber thread) const { return loader_.is_opening_in(thread); }

private:
    void arm(const std::vector<ThreadNumber>& threads, std::optional<ThreadNumber> only);
    void call_runtime(ThreadNumber thread, bool may_run_python);
    void send_to_loader(ThreadNumber thread, bool may_run_python);

    MiClient& debugger_;
    Threads& threads_;
    Stacks& stacks_;
    const core::Libraries& libraries_;
    const Agent& agent_;
    AgentLoader& loader_;
    core::ProcessId pid_;

    std::map<int, bool> breakpoints_;  // For each, whether Python code may run there.
    core::Address interrupted_;
    int armed_for_ = 0;  // These two are versions of the agent's config.
    int woken_for_ = 0;
};

}  // namespace pycudadbg::gdb
