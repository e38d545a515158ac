#include "gdb/control/yield_plan.hpp"

#include <algorithm>

#include "core/process/proc.hpp"

namespace pycudadbg::gdb {

// Again after a while, as a SIGCONT discards the signal. But not while the debugger has yet to tell of a stop, which
// can take cuda-gdb seconds: each signal would then leave another behind it.
void YieldPlan::begin() {
    const auto now = std::chrono::steady_clock::now();
    if (asked_at_ && (now - *asked_at_ < std::chrono::seconds(1) || core::has_thread_held_by_debugger(parts_.pid)))
        return;
    asked_at_ = now;
    parts_.interrupter.freeze();
}

std::optional<Verdict> YieldPlan::explain(const Stop& stop) {
    if (stop.kind != Stop::Kind::interrupt) {
        ++stops_;
        if (stop.gpu && parts_.debugger.has_gpu()) parts_.debugger.use_gpu();
        last_stop_ = stop;
        return std::nullopt;
    }
    if (!asked_at_ || stop.is_in_call) return std::nullopt;
    const bool is_users = parts_.interrupter.take_signal();
    if (parts_.interrupter.has_signal_under_way()) return GoOn{};
    cancel();
    parts_.resolvers.sync();  // The signal may have been for that too.
    if (!is_users && (is_still_at_last_stop() || has_hit_in_store())) return GoOn{};
    on_rest_(is_users);
    return Stay{};
}

// cuda-gdb would report it as it gave up the GPU, which it could then not finish.
bool YieldPlan::has_hit_in_store() {
    const auto breakpoints = parts_.debugger.has_gpu() ? parts_.sites.host_addresses() : std::set<core::Address>{};
    return !breakpoints.empty() && std::ranges::any_of(parts_.threads.all(), [&](ThreadNumber thread) {
        return breakpoints.contains({parts_.threads.registers(thread)[processor::program_counter]});
    });
}

bool YieldPlan::is_still_at_last_stop() {
    const auto stop = std::exchange(last_stop_, std::nullopt);
    if (!stop || stop->gpu || stop->kind != Stop::Kind::breakpoint ||
        std::ranges::count(parts_.threads.all(), stop->thread) == 0)
        return false;
    return parts_.threads.registers(stop->thread)[processor::program_counter] == stop->place.address.value;
}

}  // namespace pycudadbg::gdb
