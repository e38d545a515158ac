// How an Attachment has Python code run at a stop.
#include "core/util/at_exit.hpp"
#include "gdb/control/visit_plan.hpp"
#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {

Fields Attachment::call_agent(Fields request) {
    is_evaluating_ = true;
    const core::AtExit done([this] { is_evaluating_ = false; });
    if (const auto thread = stacks_.held_thread()) {
        EvaluationPlan plan(parts_, *thread, std::move(request));
        plans_.run(plan);
        return plan.result();
    }
    const core::LibraryPointer runtime = process_.libraries.at(process_.agent.injected_call());
    symbols_.load_unwind_table(runtime);
    VisitPlan plan(parts_, visitable_thread_.value(), std::move(request),
                   runtime->find_export(protocol::injected_call_exit_symbol).value());
    sites_.without_counting([&] { plans_.run(plan); });
    process_.agent.wake_soon();
    return plan.result();
}

// Between two lines of the user's own, a call of Python is one that they could have written, and so it is just after
// an operation. Anywhere else the thread may be halfway through the interpreter's or the allocator's work, or have
// damaged either.
void Attachment::note_visitable_thread(StopReason reason) {
    const View& view = selection_.view();
    const bool is_between_lines = (reason == StopReason::breakpoint || reason == StopReason::step) &&
                                  !view.stack.frames.empty() && view.stack.frames.front().user &&
                                  view.stack.frames.front().language == core::Language::native;
    const bool is_safe = (is_between_lines || reason == StopReason::bad_number) && !process_.crashes.last &&
                         process_.agent.injected_call() && !view.gpu;
    visitable_thread_ = is_safe ? std::optional(view.thread) : std::nullopt;
}

}  // namespace pycudadbg::gdb
