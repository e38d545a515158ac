#include "gdb/control/condition_plan.hpp"

#include <fmt/core.h>

#include <bit>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

// cuda-gdb sometimes fails to stop a GPU that other processes are using, and then shows no kernel.
constexpr int most_misses_in_a_row = 4;

}  // namespace

std::optional<Verdict> ConditionPlan::explain(const Stop& stop) {
    if (stop.kind != Stop::Kind::waiting_warp && !(stop.is_gpu_trap() && traps().take_trap())) return std::nullopt;
    if (parts_.stepper.is_stepping_kernel()) parts_.stepper.cancel();  // Only a step on the host can be taken up again.
    return GoOn{};
}

std::optional<Verdict> ConditionPlan::carry_on() {
    while (hit_.lanes != 0 || take_waiting_warp()) {
        const int lane = std::countr_zero(hit_.lanes);
        hit_.lanes &= hit_.lanes - 1;
        if (!parts_.sites.take_compiled_hit(hit_.breakpoint, hit_.place)) continue;
        const ThreadNumber reporter = parts_.threads.gpus_reporter();
        parts_.threads.select(hit_.member);
        const auto thread = parts_.threads.switch_gpu_focus(fmt::format("lane {}", lane));
        parts_.selection.start_at(reporter, thread.value_or(hit_.member));
        if (Verdict verdict = breakpoint_plan_.on_hit(hit_.breakpoint, {}); std::holds_alternative<StopCause>(verdict))
            return verdict;
    }
    return std::nullopt;
}

void ConditionPlan::keep_stop_for_next_hit() {
    if ((hit_.lanes != 0 || waiting_warp()) && !parts_.debugger.has_deferred_stop())
        parts_.debugger.defer({.kind = Stop::Kind::waiting_warp});
}

// A SIGSTOP that was still on its way would cut into the user's next step.
std::optional<ConditionTraps::Warp> ConditionPlan::waiting_warp() const {
    const auto warp = parts_.kernels.has_gpu_debugger() ? traps().waiting_warp() : std::nullopt;
    return warp && !parts_.interrupter.has_signal_under_way() ? warp : std::nullopt;
}

bool ConditionPlan::take_waiting_warp() {
    const auto warp = waiting_warp();
    if (!warp) return false;
    parts_.debugger.use_gpu();
    const auto member = parts_.threads.try_select(warp->member);
    if (!member) {
        on_unseen_warp(*warp);
        return false;
    }
    hit_ = {warp->breakpoint, *member, parts_.threads.selected_place(), warp->lanes};
    misses_in_a_row_ = 0;
    traps().let_go(*warp);
    return true;
}

void ConditionPlan::on_unseen_warp(const ConditionTraps::Warp& warp) {
    if (++misses_in_a_row_ < most_misses_in_a_row) return;
    misses_in_a_row_ = 0;
    traps().let_waiting_pass();
    parts_.listener(core::warning(
        "breakpoint.hit-not-shown",
        fmt::format("block ({}) thread ({}) met the condition of breakpoint {}, but cuda-gdb does not show that "
                    "thread. The program runs on, and passes the breakpoint until its next stop",
                    core::join(warp.member.block, ","), core::join(warp.member.thread, ","), warp.breakpoint),
        "run it again on a GPU that no other process is using, with MPS off"));
}

}  // namespace pycudadbg::gdb
