#include "gdb/control/resolvers.hpp"

#include <fmt/core.h>

namespace pycudadbg::gdb {

void Resolvers::sync() {
    do {
        parts_.symbols.sync();
        parts_.sites.sync();
        park_spare_libraries();
    } while (parts_.symbols.has_more_to_load());
    parts_.agent.sync();
    parts_.kernels.refresh();
    parts_.kernels.choose_launches_to_block(parts_.stepper.thread().has_value());
}

std::optional<Verdict> Resolvers::explain(const Stop& stop) {
    if (stop.kind != Stop::Kind::parked_trap) return std::nullopt;
    parts_.symbols.load_for_stack(parts_.libraries.at(stop.place.address), {stop.place.address});
    sync();
    // `continue` would take the thread past the breakpoint. This one makes sure of a stop, after which a step goes on.
    const std::string place = fmt::format("*{:#x}", stop.place.address.value);
    parts_.debugger.insert_breakpoint(fmt::format("-t -p {} {}", core::number(stop.thread), place));
    return Motion{.command = "-exec-jump " + place, .thread = stop.thread, .is_aside = true};
}

void Resolvers::park_spare_libraries() {
    // The tracer does not know of our traps, so an attached program would die of them if we were killed.
    if (!parts_.agent.is_allowed() || parts_.agent.is_joined() || parts_.stepper.is_stepping() ||
        parts_.debugger.has_deferred_stop())
        return;
    const auto spare = parts_.symbols.spare_libraries();
    if (spare.empty()) return;
    parts_.patches.park(parts_.sites.withdraw_from(spare));
    for (const auto& library : spare) parts_.symbols.park(library);
    parts_.sites.sync();
}

}  // namespace pycudadbg::gdb
