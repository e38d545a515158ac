#include "gdb/control/runtime_plan.hpp"

namespace pycudadbg::gdb {

std::optional<Verdict> RuntimePlan::explain(const Stop& stop) {
    if (stop.kind != Stop::Kind::runtime_trap) return std::nullopt;
    const core::OsThreadId id = parts_.threads.identity(stop.thread).id;
    if (auto python = parts_.agent.take_stop(id)) return on_python_stop(stop.thread, std::move(*python));
    auto expected = expected_.extract(id);
    const ExceptionFilters& filters = parts_.breakpoints.filters();
    if (expected && (expected.mapped().reason != StopReason::cuda_error || filters.cuda_errors ||
                     !parts_.breakpoints.were_dropped())) {
        parts_.selection.start_at(stop.thread, std::nullopt);
        return std::move(expected.mapped());
    }
    parts_.resolvers.sync();
    return GoOn{};
}

Verdict RuntimePlan::on_python_stop(ThreadNumber thread, PythonStop stop) {
    parts_.stacks.hold(thread, std::move(stop.traceback));
    parts_.selection.start_at(thread, std::nullopt);
    if (stop.reason == StopReason::step) return step_plan_.on_arrival();
    const core::Frame& here = parts_.selection.view().stack.frames.at(0);
    if (stop.reason == StopReason::breakpoint && !here.user) {
        parts_.user_code.claim(here.file);
        parts_.selection.start_at(thread, std::nullopt);
    }
    if (stop.breakpoint) return breakpoint_plan_.on_hit(*stop.breakpoint, std::move(stop.detail));
    return StopCause{stop.reason, {}, {}, std::move(stop.detail)};
}

}  // namespace pycudadbg::gdb
