#include "gdb/control/step_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"

namespace pycudadbg::gdb {

std::optional<Verdict> StepPlan::explain(const Stop& stop) {
    const bool is_breakpoint = stop.kind == Stop::Kind::breakpoint;
    if (stop.kind == Stop::Kind::step_ended) return on_step(stop);
    if (stop.kind == Stop::Kind::entry_trap || (is_breakpoint && parts_.traps.owns(stop.breakpoint)))
        return on_entry_trap(stop);
    if (is_breakpoint && parts_.stepper.is_kernels_start(stop.breakpoint)) return on_kernels_start(stop);
    if (!is_breakpoint || !parts_.stepper.owns(stop.breakpoint)) return std::nullopt;
    if (select_awaited_kernel(stop.thread)) return on_arrival();
    parts_.selection.start_at(stop.thread, std::nullopt);
    return unless_over(parts_.stepper.on_return(parts_.selection.view()));
}

std::optional<Verdict> StepPlan::carry_on() {
    const auto thread = parts_.stepper.thread();
    if (!thread) return std::nullopt;
    if (has_ended(*thread)) {
        parts_.listener(Message{fmt::format("Thread {} has ended, and its step with it.\n", core::number(*thread))});
        cancel();
        return std::nullopt;
    }
    if (parts_.safe_points.is_loading_agent_in(*thread)) return Motion{};  // Its stack cannot be read meanwhile.
    if (auto verdict = follow_launch()) return verdict;
    parts_.selection.start_at(*thread, std::nullopt);
    return unless_over(parts_.stepper.on_delay(parts_.selection.view(), parts_.sites.host_addresses()));
}

void StepPlan::cancel() {
    parts_.stepper.cancel();
    parts_.kernels.set_stepping_in(false);
    returned_value_.clear();
}

Verdict StepPlan::on_step(const Stop& stop) {
    if (stop.returned && parts_.stepper.is_finishing_origin())
        returned_value_ = parts_.values.describe_native(stop.returned->name, stop.returned->text);
    parts_.selection.start_at(stop.thread, stop.gpu);
    return unless_over(parts_.stepper.carry_on(parts_.selection.view()));
}

std::optional<Verdict> StepPlan::follow_launch() {
    for (const core::OsThreadId id : parts_.kernels.take_launching_threads()) {
        const auto thread = parts_.threads.find(id);
        if (!thread || parts_.kernels.kernel_starts().empty()) continue;
        parts_.selection.start_at(*thread, std::nullopt);
        const View& view = parts_.selection.view();
        if (parts_.stepper.is_followed_into(view))
            return unless_over(parts_.stepper.on_launch(view, parts_.kernels.kernel_starts()));
    }
    return std::nullopt;
}

// A function on the host can have the kernel's name.
Verdict StepPlan::on_kernels_start(const Stop& stop) {
    if (!stop.gpu) return GoOn{};
    if (parts_.agent.is_joined()) parts_.stacks.note_stepped_launcher(parts_.stepper.thread().value_or(stop.thread));
    parts_.selection.start_at(stop.thread, stop.gpu);
    parts_.sites.look_again();  // The GPU may have loaded it only now.
    return on_arrival();
}

// With no interposer to block it, a launch returns before its kernel's stop is told. The kernel is then held at its
// start. The driver can be made to block, but cuda-gdb would deadlock as it detached from that stop.
bool StepPlan::select_awaited_kernel(ThreadNumber launcher) {
    if (!parts_.stepper.awaits_kernel() || !parts_.agent.is_joined()) return false;
    parts_.stacks.note_stepped_launcher(launcher);
    for (const auto& running : parts_.threads.running_kernels()) {
        const auto gpu = parts_.threads.select_kernel(running.first);
        if (!gpu) continue;
        parts_.selection.start_at(launcher, gpu);
        if (parts_.stepper.is_in_awaited_kernel(parts_.selection.view())) return true;
    }
    return false;
}

Verdict StepPlan::on_entry_trap(const Stop& stop) {
    if (parts_.traps.is_armed()) parts_.selection.start_at(stop.thread, std::nullopt);
    const View& view = parts_.selection.view();
    if (parts_.traps.is_armed() && parts_.stepper.is_followed_into(view))
        return unless_over(parts_.stepper.on_trap(view));
    parts_.traps.hand_to_debugger(stop.place.address);
    return GoOn{};
}

Verdict StepPlan::unless_over(Stepper::Move move) {
    if (move) return std::move(*move);
    if (const core::Address object = parts_.agent.take_returned())
        returned_value_ = parts_.values.describe_python(object);
    const View& view = parts_.selection.view();
    if (!parts_.agent.injected_call() && view.is_in_python() && !view.stack.frames.front().user)
        parts_.listener(
            core::as_warning(python_is_not_controlled("the step has ended short of the Python line").finding()));
    const std::string raised = parts_.agent.take_raised();
    if (!returned_value_.empty()) return StopCause{StopReason::step, {}, {}, "returned " + returned_value_};
    return StopCause{StopReason::step, {}, {}, raised.empty() ? "" : "raised " + raised};
}

// cuda-gdb can still list a thread that has ended, and if that is selected it fails every later command.
bool StepPlan::has_ended(ThreadNumber thread) {
    const View& view = parts_.selection.view();
    const bool is_gone = view.thread == thread &&
                         !core::status_field(core::ProcessId{core::number(view.os_thread)}, "State").starts_with('t');
    return is_gone || std::ranges::count(parts_.threads.all(), thread) == 0;
}

}  // namespace pycudadbg::gdb
