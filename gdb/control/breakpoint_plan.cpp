#include "gdb/control/breakpoint_plan.hpp"

#include "core/binary/function_name.hpp"
#include "core/crash/crash_causes.hpp"
#include "core/process/memory.hpp"

namespace pycudadbg::gdb {
namespace {

// Where a line starts with an inlined call, gdb 18 stops inside that, and gives it the line of its caller.
std::size_t frame_that_has_the_line(const View& view) {
    const auto& frames = view.stack.frames;
    const auto is_on_callers_line = [](const core::Frame& call, const core::Frame& caller) {
        return call.language == core::Language::native && caller.language == call.language && call.line > 0 &&
               call.extent == caller.extent && call.line == caller.line && call.file == caller.file;
    };
    std::size_t index = view.selected;
    while (index + 1 < frames.size() && is_on_callers_line(frames[index], frames[index + 1])) ++index;
    return index;
}

}  // namespace

std::optional<Verdict> BreakpointPlan::explain(const Stop& stop) {
    if (stop.kind != Stop::Kind::breakpoint) return std::nullopt;
    if (stop.gpu) {
        parts_.sites.look_again();  // The GPU may have loaded code since the last stop.
    } else {
        parts_.threads.select(stop.thread);  // A deferred stop's thread is no longer the selected one.
    }
    const auto hit = parts_.sites.take_hit(stop.breakpoint, stop.place);
    if (!hit) return std::nullopt;
    parts_.selection.start_at(stop.thread, stop.gpu);
    Verdict verdict = on_hit(hit->number, hit->detail + stop.detail);
    if (!stop.gpu || !std::holds_alternative<GoOn>(verdict)) return verdict;
    parts_.stepper.cancel();
    return Motion{.gpu = stop.gpu};
}

Verdict BreakpointPlan::on_hit(int number, std::string detail) {
    const auto& all = parts_.breakpoints.all();
    // A temporary one has gone by now.
    const Breakpoint breakpoint = all.contains(number) ? all.at(number) : Breakpoint{.location = {}, .hits = 1};
    if (breakpoint.catches_throws) return on_throw();
    const View& view = parts_.selection.view();
    if (breakpoint.location.function.empty() && !view.stack.frames.empty())
        parts_.selection.select_frame(frame_that_has_the_line(view));
    const bool counts = breakpoint.hit_condition.is_met_by(breakpoint.hits);
    if (counts && breakpoint.log_message.empty())
        return StopCause{StopReason::breakpoint, number, {}, std::move(detail)};
    try {
        if (counts) parts_.listener(Message{parts_.values.interpolate(breakpoint.log_message) + '\n'});
    } catch (const GpuNeeded&) {
        parts_.sites.take_back_hit(number);
        throw;
    }
    return GoOn{};
}

// Libraries throw and catch among themselves, which is no concern of the user's.
Verdict BreakpointPlan::on_throw() {
    const View& view = parts_.selection.view();
    if (!view.frame().user || view.frame().language != core::Language::native) return GoOn{};
    const core::Address type{parts_.threads.registers(view.thread)[processor::second_argument]};
    return StopCause{StopReason::exception, {}, {}, core::type_name_in(core::ProcessMemory(parts_.pid), type)};
}

}  // namespace pycudadbg::gdb
