#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::gdb {

// Gives the orders to the warps that have met a compiled condition. Each waits until cuda-gdb is there, and one at a
// time is let trap, as cuda-gdb would report only one of several.
class ConditionTraps {
public:
    struct Test {
        int breakpoint = 0;
        std::string condition;
    };
    using IsWanted = std::function<bool(const Test&)>;

    explicit ConditionTraps(IsWanted is_wanted) : is_wanted_(std::move(is_wanted)) {}

    void share(call_log::ConditionTraps& memory) { memory_ = &memory; }
    [[nodiscard]] std::size_t size() const { return tests_.size(); }
    [[nodiscard]] bool has_room_for(std::size_t count) const {
        return size() + count <= std::tuple_size_v<call_log::ConditionTraps>;
    }
    void add(Test test) { tests_.push_back(std::move(test)); }

    // After a change to which are wanted.
    void sync();

    // These only touch shared memory, so callbacks may call them.
    [[nodiscard]] bool has_waiting_warp() const { return first_waiting().has_value(); }
    void let_one_trap();
    // Until the next sync(), for an expression that may be waiting for the kernel. Gives their breakpoints.
    std::set<int> let_waiting_pass();

    struct Hit {
        int breakpoint = 0;
        std::uint32_t lanes = 0;  // None if the breakpoint has changed since.
    };
    // At a trap on the GPU. Nothing if it is not one of these.
    std::optional<Hit> take_hit();

private:
    using Order = call_log::ConditionTrap::Order;

    [[nodiscard]] std::optional<std::size_t> first_waiting() const;
    void give_order(std::size_t trap, Order order);

    IsWanted is_wanted_;
    call_log::ConditionTraps* memory_ = nullptr;  // Null until the process uses CUDA.
    std::vector<Test> tests_;
    std::optional<std::size_t> trapping_;
    bool has_withdrawn_order_ = false;  // The warp may have read it already.
};

}  // namespace pycudadbg::gdb
