#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gdb/api/ids.hpp"
#include "runtime/shared/call_log.hpp"

namespace pycudadbg::gdb {

// Gives the orders to the warps that have met a compiled condition. Each says who it is, and spins until it is let go.
// So any stop will do to look at it.
class ConditionTraps {
public:
    struct Test {
        int breakpoint = 0;
        std::string condition;
    };
    using IsWanted = std::function<bool(const Test&)>;

    struct Warp {
        std::size_t test = 0;
        int breakpoint = 0;
        GridThread member;
        std::uint32_t lanes = 0;  // Those that met the condition.
    };

    explicit ConditionTraps(IsWanted is_wanted) : is_wanted_(std::move(is_wanted)) {}

    void share(call_log::ConditionTraps& memory) { memory_ = &memory; }
    [[nodiscard]] std::size_t size() const { return tests_.size(); }
    [[nodiscard]] bool has_room_for(std::size_t count) const {
        return size() + count <= std::tuple_size_v<call_log::ConditionTraps>;
    }
    void add(Test test) { tests_.push_back(std::move(test)); }

    // After a change to which are wanted.
    void sync();

    // The rest only touch shared memory, so callbacks may call them.
    [[nodiscard]] std::optional<Warp> waiting_warp() const;
    void let_go(const Warp& warp);
    // Until the next sync(), for an expression that may be waiting for the kernel. Gives their breakpoints.
    std::set<int> let_waiting_pass();

    // For when a stop on the host will not do.
    void order_trap(const Warp& warp);
    // At such a trap. False if it is not one of these.
    bool take_trap();

private:
    using Order = call_log::ConditionTrap::Order;

    [[nodiscard]] call_log::ConditionTrap& trap_of(const Warp& warp) const;
    void give_order(std::size_t test, Order order);

    IsWanted is_wanted_;
    call_log::ConditionTraps* memory_ = nullptr;  // Null until the process uses CUDA.
    std::vector<Test> tests_;
    bool was_trap_ordered_ = false;  // The warp may have read an order that has since been changed.
};

}  // namespace pycudadbg::gdb
