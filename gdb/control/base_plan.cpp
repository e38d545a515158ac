#include "gdb/control/base_plan.hpp"

namespace pycudadbg::gdb {

std::optional<Verdict> BasePlan::explain(const Stop& stop) {
    if (stop.ends_process()) {
        on_end_(stop);
        return Stay{};
    }
    if (stop.kind == Stop::Kind::not_resumed)
        throw refusal("the debugger could not let the program go on: " + stop.detail);
    if (stop.kind == Stop::Kind::thread_exited) {
        parts_.threads.select(parts_.threads.all().at(0));
    } else if (!parts_.safe_points.take_hit(stop.breakpoint, stop.thread) && !stop.gpu) {
        parts_.resolvers.sync();  // It may be a breakpoint that was used up in another process.
    }
    return GoOn{};
}

}  // namespace pycudadbg::gdb
