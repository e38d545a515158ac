#include "gdb/python/safe_points.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "gdb/python/injected_call.hpp"

namespace pycudadbg::gdb {

void SafePoints::arm_if_due() {
    if (loader_.is_due() && breakpoints_.empty()) return arm(threads_.all(), std::nullopt);
    const bool has_breakpoints = agent_.unheard_breakpoints() > woken_for_;
    // A thread that the agent holds asks by itself as it goes on.
    const bool has_step = agent_.unheard_step() > woken_for_ && agent_.step()->thread != stacks_.held_thread();
    const int version = std::max(agent_.unheard_breakpoints(), agent_.unheard_step());
    if (armed_for_ != 0 && !has_breakpoints && !has_step) disarm();
    if (!agent_.has_started() || !(has_breakpoints || has_step) || version == armed_for_) return;
    disarm();
    armed_for_ = version;
    if (has_breakpoints) return arm(threads_.all(), std::nullopt);
    arm({agent_.step()->thread}, agent_.step()->thread);
}

void SafePoints::arm_to_wake() {
    disarm();
    arm(threads_.all(), std::nullopt);
}

void SafePoints::arm_to_interrupt(ThreadNumber thread) {
    disarm();
    interrupted_ = threads_.pthread(thread);
    arm({thread}, thread);
}

void SafePoints::arm(const std::vector<ThreadNumber>& threads, std::optional<ThreadNumber> only) {
    std::map<core::Address, bool> places;
    if (const auto start = libraries_.find_export("_PyEval_EvalFrameDefault")) places[*start] = true;
    const Stacks::Snapshot now = stacks_.snapshot();
    std::optional<ThreadNumber> in_loop;  // It may never call anything.
    for (const ThreadNumber thread : threads) {
        const auto loop = stacks_.innermost_eval_loop(thread, now);
        if (loop && loop->is_return_address) places[loop->pc] |= loop->is_in_open_call;
        if (loop && !loop->is_return_address) in_loop = thread;
        if (in_loop && !loader_.is_due()) return call_runtime(*in_loop, false);
    }
    for (const auto& [address, may_run_python] : places)
        breakpoints_[debugger_.insert_breakpoint(address, only)] = may_run_python;
    if (in_loop) call_runtime(*in_loop, false);
}

void SafePoints::disarm() {
    for (const auto& entry : std::exchange(breakpoints_, {})) debugger_.delete_breakpoint(entry.first);
    interrupted_ = {};
    armed_for_ = 0;
}

bool SafePoints::take_hit(int debugger_number, ThreadNumber thread) {
    if (!breakpoints_.contains(debugger_number)) return loader_.take_hit(debugger_number, thread);
    call_runtime(thread, breakpoints_.at(debugger_number));
    return true;
}

void SafePoints::call_runtime(ThreadNumber thread, bool may_run_python) {
    if (loader_.wants(thread)) return send_to_loader(thread, may_run_python);
    if (agent_.has_started()) inject_call(threads_, pid_, thread, agent_.injected_call(), interrupted_.value);
    woken_for_ = std::max(woken_for_, armed_for_);
    disarm();
}

// The places where Python may run stay armed, for the threads that wake before the agent starts.
void SafePoints::send_to_loader(ThreadNumber thread, bool may_run_python) {
    loader_.send(thread, may_run_python);
    std::erase_if(breakpoints_, [this](const auto& entry) {
        if (!entry.second) debugger_.delete_breakpoint(entry.first);
        return !entry.second;
    });
}

}  // namespace pycudadbg::gdb
