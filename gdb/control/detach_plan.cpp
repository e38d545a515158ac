#include "gdb/control/detach_plan.hpp"

namespace pycudadbg::gdb {

std::optional<Verdict> DetachPlan::explain(const Stop& stop) {
    has_process_ended_ = stop.kind == Stop::Kind::exited;
    if (stop.kind == Stop::Kind::interrupt) parts_.interrupter.take_signal();
    return GoOn{};
}

std::optional<Verdict> DetachPlan::carry_on() {
    if (is_done()) return Stay{};
    parts_.debugger.try_execute("-break-delete");
    parts_.interrupter.freeze();  // The one under way may have been discarded.
    return Motion{.is_aside = true};
}

bool DetachPlan::is_done() const {
    return has_process_ended_ || (!parts_.debugger.is_running() && !parts_.interrupter.has_signal_under_way());
}

}  // namespace pycudadbg::gdb
