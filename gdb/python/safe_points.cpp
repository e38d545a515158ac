#include "gdb/python/safe_points.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace pycudadbg::gdb {

void SafePoints::arm_if_due() {
    const bool has_breakpoints = agent_.unheard_breakpoints() > woken_for_;
    // A thread that the agent holds asks by itself as it goes on.
    const bool has_step = agent_.unheard_step() > woken_for_ && agent_.step()->thread != stacks_.held_thread();
    const int version = std::max(agent_.unheard_breakpoints(), agent_.unheard_step());
    if (!agent_.injected_call() || !(has_breakpoints || has_step) || version == armed_for_) return;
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
    std::set<core::Address> addresses;
    if (const auto start = libraries_.find_export("_PyEval_EvalFrameDefault")) addresses.insert(*start);
    const Stacks::Snapshot now = stacks_.snapshot();
    for (const ThreadNumber thread : threads) {
        const auto loop = stacks_.innermost_eval_loop(thread, now);
        if (loop && !loop->is_return_address) return inject_call(thread);  // It may never call anything.
        if (loop) addresses.insert(loop->pc);
    }
    for (const core::Address address : addresses) breakpoints_.push_back(debugger_.insert_breakpoint(address, only));
}

void SafePoints::disarm() {
    for (const int number : std::exchange(breakpoints_, {})) debugger_.delete_breakpoint(number);
    interrupted_ = {};
    armed_for_ = 0;
}

bool SafePoints::take_hit(int debugger_number, ThreadNumber thread) {
    if (std::ranges::count(breakpoints_, debugger_number) == 0) return false;
    inject_call(thread);
    return true;
}

// gdb could call the function itself, but on recent processors that fails as it restores their registers.
void SafePoints::inject_call(ThreadNumber thread) {
    const auto frame = processor::injected_call_frame(threads_.registers(thread), interrupted_.value);
    if (!core::write_memory(pid_, {frame.stack_pointer}, std::as_bytes(std::span(frame.words))))
        throw refusal("the program's memory cannot be written, so Python cannot be told of the change");
    threads_.jump(thread, agent_.injected_call(), core::Address{frame.stack_pointer});
    woken_for_ = std::max(woken_for_, armed_for_);
    disarm();
}

}  // namespace pycudadbg::gdb
