#include "gdb/kernels/condition_traps.hpp"

#include <utility>

namespace pycudadbg::gdb {

void ConditionTraps::sync() {
    for (std::size_t trap = 0; memory_ != nullptr && trap < tests_.size(); ++trap) {
        const bool is_wanted = is_wanted_(tests_[trap]);
        if (is_wanted != ((*memory_)[trap].order != Order::pass))
            give_order(trap, is_wanted ? Order::wait : Order::pass);
    }
}

void ConditionTraps::give_order(std::size_t trap, Order order) {
    if (trapping_ == trap) {
        trapping_.reset();
        has_withdrawn_order_ = order == Order::pass;
    }
    (*memory_)[trap].waiting_lanes = 0;
    (*memory_)[trap].order = order;
}

std::optional<std::size_t> ConditionTraps::first_waiting() const {
    for (std::size_t trap = 0; memory_ != nullptr && trap < tests_.size(); ++trap) {
        if ((*memory_)[trap].order != Order::pass && (*memory_)[trap].waiting_lanes != 0) return trap;
    }
    return std::nullopt;
}

void ConditionTraps::let_one_trap() {
    if (!trapping_) trapping_ = first_waiting();
    if (trapping_) (*memory_)[*trapping_].order = Order::trap;
}

std::set<int> ConditionTraps::let_waiting_pass() {
    std::set<int> breakpoints;
    while (const auto trap = first_waiting()) {
        breakpoints.insert(tests_[*trap].breakpoint);
        give_order(*trap, Order::pass);
    }
    return breakpoints;
}

std::optional<ConditionTraps::Hit> ConditionTraps::take_hit() {
    if (std::exchange(has_withdrawn_order_, false) && !trapping_) return Hit{};
    if (!trapping_) return std::nullopt;
    const Hit hit{tests_[*trapping_].breakpoint, (*memory_)[*trapping_].waiting_lanes};
    give_order(*trapping_, Order::wait);
    return hit;
}

}  // namespace pycudadbg::gdb
