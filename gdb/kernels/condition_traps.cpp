#include "gdb/kernels/condition_traps.hpp"

#include <utility>

namespace pycudadbg::gdb {

void ConditionTraps::sync() {
    for (std::size_t test = 0; memory_ != nullptr && test < tests_.size(); ++test)
        give_order(test, is_wanted_(tests_[test]) ? Order::wait : Order::pass);
}

void ConditionTraps::give_order(std::size_t test, Order order) {
    for (call_log::ConditionTrap& trap : (*memory_)[test]) {
        trap.order = order;
        if (order == Order::pass) trap.waiting_lanes = 0;
    }
}

std::optional<ConditionTraps::Warp> ConditionTraps::waiting_warp() const {
    for (std::size_t test = 0; memory_ != nullptr && test < tests_.size(); ++test) {
        for (int device = 0; const call_log::ConditionTrap& trap : (*memory_)[test]) {
            if (const std::uint32_t lanes = trap.waiting_lanes; lanes != 0 && trap.order != Order::pass)
                return Warp{test, tests_[test].breakpoint, {device, trap.grid, trap.block, trap.thread}, lanes};
            ++device;
        }
    }
    return std::nullopt;
}

call_log::ConditionTrap& ConditionTraps::trap_of(const Warp& warp) const {
    return memory_->at(warp.test).at(warp.member.device);
}

void ConditionTraps::let_go(const Warp& warp) {
    trap_of(warp).order = Order::wait;
    trap_of(warp).waiting_lanes = 0;
}

std::set<int> ConditionTraps::let_waiting_pass() {
    std::set<int> breakpoints;
    while (const auto warp = waiting_warp()) {
        breakpoints.insert(warp->breakpoint);
        give_order(warp->test, Order::pass);
    }
    return breakpoints;
}

void ConditionTraps::order_trap(const Warp& warp) {
    was_trap_ordered_ = true;
    trap_of(warp).order = Order::trap;
}

bool ConditionTraps::take_trap() {
    if (!std::exchange(was_trap_ordered_, false)) return false;
    sync();
    return true;
}

}  // namespace pycudadbg::gdb
