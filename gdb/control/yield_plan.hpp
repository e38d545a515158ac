#pragma once

#include <chrono>

#include "gdb/control/plan_parts.hpp"

namespace pycudadbg::gdb {

// Brings a running program to rest so that its debugger can leave: with no SIGSTOP of ours on its way, and no thread
// still at a breakpoint that it has hit. Any other stop that comes first is handled as usual.
class YieldPlan final : public Plan {
public:
    // `on_rest` is told whether the user has interrupted the program meanwhile.
    YieldPlan(const PlanParts& parts, std::function<void(bool)> on_rest)
        : parts_(parts), on_rest_(std::move(on_rest)) {}

    // It may be asked again and again.
    void begin();
    void cancel() { asked_at_.reset(); }

    std::optional<Verdict> explain(const Stop& stop) override;
    [[nodiscard]] std::uint64_t count_stops() const { return stops_; }

private:
    bool is_still_at_last_stop();
    bool has_hit_in_store();

    const PlanParts& parts_;
    std::function<void(bool)> on_rest_;
    std::optional<std::chrono::steady_clock::time_point> asked_at_;
    std::optional<Stop> last_stop_;
    std::uint64_t stops_ = 0;
};

}  // namespace pycudadbg::gdb
