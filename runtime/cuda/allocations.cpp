#include "runtime/cuda/allocations.hpp"

#include <sched.h>

#include "runtime/cuda/captures.hpp"
#include "runtime/cuda/check_hooks.hpp"
#include "runtime/cuda/chosen_launch.hpp"
#include "runtime/cuda/python_stack.hpp"

namespace pycudadbg::runtime {
namespace {

using call_log::Allocation;
using call_log::CallLog;
using call_log::LiveAllocations;
using MemoryKind = Allocation::Kind;

call_log::Counter temporaries_are_made_after;

// The lock is in the log, so a fork starts with its own, and the launcher can tell that it has read a whole state.
class AllocationsLock {
public:
    explicit AllocationsLock(call_log::Allocations& allocations) : version_(allocations.version) {
        while ((version_.fetch_or(1, std::memory_order_acquire) & 1U) != 0) sched_yield();
    }
    AllocationsLock(const AllocationsLock&) = delete;
    AllocationsLock& operator=(const AllocationsLock&) = delete;
    ~AllocationsLock() { version_.store(version_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

private:
    call_log::Counter& version_;
};

std::size_t home_of(std::uint64_t start) { return (start * 0x9e3779b97f4a7c15U >> 32U) % LiveAllocations::size; }
std::size_t next_slot(std::size_t slot) { return (slot + 1) % LiveAllocations::size; }

// The one that has this start, or else a free one.
std::size_t slot_of(std::uint64_t start, const LiveAllocations& live) {
    std::size_t slot = home_of(start);
    while (live.starts[slot] != 0 && live.starts[slot] != start) slot = next_slot(slot);
    return slot;
}

// Those that were pushed past it move back, so that no search ends early.
void vacate(std::size_t slot, LiveAllocations& live) {
    for (std::size_t later = next_slot(slot); live.starts[later] != 0; later = next_slot(later)) {
        const auto distance_from = [&](std::size_t from) { return (later - from) % LiveAllocations::size; };
        if (distance_from(home_of(live.starts[later])) < distance_from(slot)) continue;
        live.starts[slot] = live.starts[later];
        live.slots[slot] = live.slots[later];
        slot = later;
    }
    live.starts[slot] = 0;
    --live.count;
}

InternId responsible_stack(const CallLog& log) {
    if (is_far_from_chosen_launch(log)) return {};
    const InternId own = python_stack();
    return own != InternId{} ? own : backward_callers_stack();
}

// Gives its size, or 0 if it is not known.
std::uint64_t log_free(std::uint64_t start, LiveAllocations& live, CallLog& log) {
    const InternId stack = responsible_stack(log);
    const AllocationsLock lock(log.allocations);
    const std::size_t slot = slot_of(start, live);
    if (live.starts[slot] == 0) return 0;
    Allocation freed = live.slots[slot];
    vacate(slot, live);
    if (log.settings.checks_operations) remove_region(freed);
    freed.freed_by = stack;
    freed.freed_at = log.launches.head;
    const bool is_temporary =
        freed.kind == MemoryKind::block && freed.made_at >= temporaries_are_made_after && !is_any_capture_under_way();
    is_temporary ? log.allocations.freed_temporaries.add(freed) : log.allocations.freed_others.add(freed);
    return freed.size;
}

}  // namespace

void log_allocation(std::uint64_t start, std::uint64_t size, MemoryKind kind, CallLog& log) {
    if (start == 0) return;
    const Allocation made{.start = start,
                          .size = size,
                          .kind = kind,
                          .was_made_in_capture = is_any_capture_under_way(),
                          .made_by = responsible_stack(log),
                          .made_at = log.launches.head};
    LiveAllocations& live = kind == MemoryKind::block ? log.allocations.blocks : log.allocations.of_driver;
    const AllocationsLock lock(log.allocations);
    const std::size_t slot = slot_of(start, live);
    if (live.starts[slot] == 0 && live.count == LiveAllocations::most) {
        live.has_lost_any = true;
        return;
    }
    if (live.starts[slot] == 0) ++live.count;
    live.starts[slot] = start;
    live.slots[slot] = made;
    if (log.settings.checks_operations) add_region(made);
}

void log_freed_block(std::uint64_t start, CallLog& log) { log_free(start, log.allocations.blocks, log); }

void log_driver_allocation(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    if (entry.has_narrow_arguments()) return;
    const std::string_view name = entry.name();
    if (entry.role == Role::map_memory)
        return log_allocation(arguments[0], arguments[1], name == "cuMemMap" ? MemoryKind::mapped : MemoryKind::host,
                              log);
    const std::uint64_t start = *arguments.pointer<std::uint64_t>(0);
    if (entry.role == Role::allocate_rows)
        return log_allocation(start, *arguments.pointer<std::uint64_t>(1) * arguments[3], MemoryKind::device, log);
    const MemoryKind kind = name.ends_with("Async")                       ? MemoryKind::pooled
                            : name.ends_with("Managed")                   ? MemoryKind::managed
                            : name.find("Host") != std::string_view::npos ? MemoryKind::host
                                                                          : MemoryKind::device;
    log_allocation(start, arguments[1], kind, log);
}

void log_driver_free(const EntryPoint& entry, const Arguments& arguments, CallLog& log) {
    // One call can unmap several neighbours.
    const std::uint64_t end = arguments[0] + (entry.name() == "cuMemUnmap" ? arguments[1] : 1);
    for (std::uint64_t start = arguments[0], size = 1; start != 0 && start < end && size != 0; start += size)
        size = log_free(start, log.allocations.of_driver, log);
}

void keep_frees_of_present_blocks(const CallLog& log) { temporaries_are_made_after = log.launches.head + 1; }

}  // namespace pycudadbg::runtime
