#include "gdb/control/condition_plan.hpp"

#include <fmt/core.h>

#include <bit>

namespace pycudadbg::gdb {

std::optional<Verdict> ConditionPlan::explain(const Stop& stop) {
    if (!stop.is_gpu_trap()) return std::nullopt;
    if (hit_.lanes == 0) {
        const auto hit = parts_.kernels.conditions().traps().take_hit();
        if (!hit) return std::nullopt;
        hit_ = *hit;
        stop_ = stop;
    }
    while (hit_.lanes != 0) {
        const int lane = std::countr_zero(hit_.lanes);
        hit_.lanes &= hit_.lanes - 1;
        if (!parts_.sites.take_compiled_hit(hit_.breakpoint, stop.place)) continue;
        parts_.threads.select(*stop.gpu);
        const auto thread = parts_.threads.switch_gpu_focus(fmt::format("lane {}", lane));
        parts_.selection.start_at(stop.thread, thread ? thread : stop.gpu);
        if (Verdict verdict = breakpoint_plan_.on_hit(hit_.breakpoint, {}); std::holds_alternative<StopCause>(verdict))
            return verdict;
    }
    return GoOn{};
}

void ConditionPlan::keep_remaining_lanes() {
    if (hit_.lanes != 0) parts_.debugger.defer(stop_);
}

}  // namespace pycudadbg::gdb
