#include "gdb/control/visit_plan.hpp"

#include "gdb/python/injected_call.hpp"

namespace pycudadbg::gdb {

VisitPlan::VisitPlan(const PlanParts& parts, ThreadNumber thread, Fields request, core::Address exit)
    : EvaluationPlan(parts, thread, std::move(request)),
      parts_(parts),
      thread_(thread),
      exit_(exit),
      breakpoint_(parts.debugger.insert_breakpoint(exit, thread)),
      home_(inject_call(parts.threads, parts.pid, thread, parts.agent.injected_call(),
                        static_cast<std::uint64_t>(protocol::InjectedWork::visit))) {}

std::optional<Verdict> VisitPlan::explain(const Stop& stop) {
    // A call that interrupts the expression ends there too, but deeper in the stack.
    const bool is_at_exit = stop.kind == Stop::Kind::breakpoint && stop.breakpoint == breakpoint_;
    if (is_at_exit && !is_at(exit_, processor::injected_call_frame(home_, 0).stack_pointer + core::word_size))
        return GoOn{};

    auto verdict = is_at_exit ? GoOn{} : EvaluationPlan::explain(stop);
    if (breakpoint_ && (is_at_exit || is_done()))
        parts_.debugger.delete_breakpoint(*std::exchange(breakpoint_, std::nullopt));
    return verdict;
}

std::optional<Verdict> VisitPlan::carry_on() {
    if (breakpoint_) return EvaluationPlan::carry_on();
    return Motion{.command = "-exec-step-instruction", .thread = thread_, .is_aside = true};
}

bool VisitPlan::is_back(const Stop& stop) {
    return !breakpoint_ && !stop.ends_process() &&
           is_at({home_[processor::program_counter]}, home_[processor::stack_pointer]);
}

bool VisitPlan::is_at(core::Address pc, std::uint64_t stack_pointer) {
    const processor::Registers now = parts_.threads.registers(thread_);
    return now[processor::program_counter] == pc.value && now[processor::stack_pointer] == stack_pointer;
}

}  // namespace pycudadbg::gdb
