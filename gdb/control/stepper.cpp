#include "gdb/control/stepper.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/stack/handoffs.hpp"
#include "gdb/mi/cuda.hpp"

namespace pycudadbg::gdb {
namespace {

using core::Frame;
using core::Language;
using Goal = PythonStep::Goal;

template <class Predicate>
std::optional<std::size_t> find_frame(const View& view, std::size_t first, Predicate predicate) {
    const auto& frames = view.stack.frames;
    for (std::size_t i = first; i < frames.size(); ++i) {
        if (predicate(frames[i])) return i;
    }
    return std::nullopt;
}

std::optional<std::size_t> nearest_user_frame(const View& view, std::size_t first = 0) {
    return find_frame(view, first, [](const Frame& frame) { return frame.user && frame.line > 0; });
}

// The user's innermost frame. With none, whoever steps in glue means to stay there.
std::size_t frame_to_step(const View& view) {
    const auto has_line = [](const Frame& frame) { return frame.line > 0; };
    return nearest_user_frame(view).value_or(find_frame(view, 0, has_line).value_or(0));
}

bool is_same_call(const Frame& one, const Frame& other) {
    return one.language == other.language && one.extent.end == other.extent.end && one.function == other.function;
}

bool is_kernel(const View& view, std::size_t index) {
    const auto& frames = view.stack.frames;
    return frames[index].language == Language::cuda &&
           (index + 1 == frames.size() || frames[index + 1].language != Language::cuda);
}

// The user's frame that launched the kernel in focus, unless the stack does not lead there.
std::optional<std::size_t> launcher_of_kernel(const View& view) {
    const auto host = find_frame(view, 0, [](const Frame& frame) { return frame.language != Language::cuda; });
    const auto is_cut_off = [&](const core::Seam& seam) { return seam.is_gap && seam.before_frame <= host; };
    const bool is_waiting = host && view.stack.frames[*host].debugger_thread != 0;  // Else it is from the record.
    return is_waiting && std::ranges::none_of(view.stack.seams, is_cut_off) ? nearest_user_frame(view, *host)
                                                                            : std::nullopt;
}

bool is_launching(const Frame& frame) {
    return core::is_launch_stub(frame.function) || (frame.library && frame.library->is_kernel_launcher_at(frame.pc));
}

core::Address pc_of(const View& view) {
    return view.stack.frames.empty() ? core::Address{} : view.stack.frames.front().pc;
}

// cuda-gdb's `finish` goes past the return if the module's call frame information is damaged. `advance` does not.
std::string command_to_finish(const View& view, std::size_t index) {
    const auto& frames = view.stack.frames;
    const bool has_return = frames[index].language == Language::cuda && !is_kernel(view, index) &&
                            frames[index + 1].pc != frames[index].pc &&
                            frames[index + 1].function != frames[index].function;
    return has_return ? fmt::format(R"(-interpreter-exec console "advance *{:#x}")", frames[index + 1].pc.value)
                      : "-exec-finish";
}

std::string_view command_for(StepKind kind) { return kind == StepKind::step ? "-exec-step" : "-exec-next"; }

}  // namespace

void Stepper::begin(StepKind kind, int count, const View& view, int first_line) {
    const auto& frames = view.stack.frames;
    const std::size_t index = kind == StepKind::finish ? view.selected : frame_to_step(view);
    if (frames.empty() || (kind != StepKind::finish && frames[index].line == 0))
        throw not_possible("the program is not in code with line numbers",
                           "set a breakpoint in your code, then `continue`");
    const Frame& origin = frames[index];
    if (origin.language == Language::python && !agent_.can_step()) throw python_is_not_controlled("cannot step here");
    if (origin.language == Language::python && !origin.python_frame)
        throw not_possible("the exception has already ended these frames", "`continue` lets it take its course");

    const auto launcher = origin.language == Language::cuda ? launcher_of_kernel(view) : std::nullopt;
    const bool has_way_out = launcher && (frames[*launcher].language != Language::python || agent_.can_step());
    if (kind == StepKind::finish && is_kernel(view, index) && !has_way_out) {
        throw not_possible("the code that launched this kernel is not waiting for it to return",
                           "set a breakpoint on a line after its launch, then `continue`");
    }

    cancel();
    step_ = {.kind = kind, .remaining = count, .origin = origin, .has_way_out = has_way_out, .first_line = first_line};
    if (origin.language == Language::cuda) {
        step_->gpu = view.gpu;
        step_->is_waiting = kind == StepKind::finish && is_kernel(view, index);
        if (has_way_out) expect_return_to(view, *launcher);
        return;
    }
    const ThreadNumber thread{origin.debugger_thread};
    step_->thread = thread;
    hold_others_at_step_overs(true);
    if (kind == StepKind::step && agent_.is_allowed()) traps_.arm(thread, agent_.is_joined());
    if (origin.language == Language::python) {
        step_->is_waiting = true;
        return expect_python(view, index, kind == StepKind::finish ? Goal::end : Goal::line);
    }
    expect_catch(origin.debugger_thread);
    if (kind == StepKind::step && agent_.can_step())
        agent_.set_step({{Goal::line, true, thread, threads_.pthread(thread)}});
}

void Stepper::follow(std::string_view command, const View& view) {
    if (view.stack.frames.empty() || view.stack.frames[view.selected].language != Language::native) return;
    const Frame& origin = view.stack.frames[view.selected];
    step_ = {.kind = StepKind::next,
             .remaining = 1,
             .origin = origin,
             .thread = ThreadNumber{origin.debugger_thread},
             .command = std::string(command),
             .departure = view.stack.frames.front()};
}

void Stepper::cancel() {
    stop_waiting();
    step_.reset();
    agent_.set_step(std::nullopt);
    traps_.disarm();
    hold_others_at_step_overs(false);
    remove(catch_breakpoint_);
    remove(untold_hit_breakpoint_);
}

Stepper::Move Stepper::set_off(const View& view) {
    if (!step_) return std::nullopt;
    if (step_->is_waiting) return keep_waiting(view);
    const auto origin = find_frame(view, 0, [&](const Frame& frame) { return is_same_call(frame, step_->origin); });
    if (!origin) return carry_on(view);
    if (step_->kind == StepKind::finish)
        return move_from(command_to_finish(view, *origin), view.stack.frames[*origin], view);
    step_->is_mid_line = true;
    return advance(view, origin);
}

Stepper::Move Stepper::carry_on(const View& view) {
    if (!step_ || view.stack.frames.empty()) return std::nullopt;
    // When a GPU thread ends, cuda-gdb stops in another.
    if (step_->gpu && view.gpu != step_->gpu) return step_->has_way_out ? wait(view) : std::nullopt;
    if (follows_stubs_ && step_->kind == StepKind::step && is_launching(view.stack.frames.front()))
        return on_stub(view);
    return advance(view, step_->origin.user ? nearest_user_frame(view) : std::nullopt);
}

Stepper::Move Stepper::on_arrival(const View& view) {
    if (!step_) return std::nullopt;
    stop_awaiting_kernel();
    // A kernel that starts in glue.
    if (view.gpu && view.stack.frames.at(frame_to_step(view)).language != Language::cuda) return wait(view);
    if (step_->remaining == 1 || step_->kind == StepKind::finish) return std::nullopt;
    begin(step_->kind, step_->remaining - 1, view);
    return set_off(view);
}

Stepper::Move Stepper::on_trap(const View& view) {
    const Frame& here = view.stack.frames.at(0);
    if (follows_stubs_ && is_launching(here)) return on_stub(view);
    if (nearest_user_frame(view) == 0) return on_arrival(view);
    traps_.spare(here.pc);
    return set_off(view);
}

Stepper::Move Stepper::on_return(const View& view) {
    // In a recursion, an inner call returns to the same address first.
    if (!is_same_call(view.stack.frames.at(0), *step_->awaited_caller)) return wait(view);
    const bool is_back_in_origin = is_same_call(view.stack.frames.front(), step_->origin);
    stop_waiting();
    step_->is_mid_line = true;
    return is_back_in_origin ? advance(view, 0) : on_arrival(view);
}

// The thread may have got to a breakpoint, or to where it is awaited, just as another stopped. Moved from there, it
// would go past.
Stepper::Move Stepper::on_delay(const View& view, const std::set<core::Address>& breakpoints) {
    remove(untold_hit_breakpoint_);
    if (!step_ || view.stack.frames.empty()) return set_off(view);
    const core::Address pc = view.stack.frames.front().pc;
    if (traps_.has_reached(pc)) return on_trap(view);
    const bool has_returned = return_breakpoint_ && step_->awaited_caller && step_->awaited_caller->pc == pc;
    if (has_returned) return on_return(view);
    const bool has_moved = pc != step_->departure.pc || !is_same_call(view.stack.frames.front(), step_->departure);
    const bool has_untold_hit = !step_->is_waiting && has_moved && breakpoints.contains(pc) && threads_.reporter() &&
                                threads_.reporter() != step_->thread;
    return has_untold_hit ? await_untold_hit(pc) : set_off(view);
}

// A breakpoint of our own brings the step back to us, should the debugger pass the user's.
Motion Stepper::await_untold_hit(core::Address pc) {
    untold_hit_breakpoint_ = debugger_.insert_breakpoint(pc, step_->thread);
    return {.departure = pc};
}

Motion Stepper::move_from(std::string_view command, const Frame& frame, const View& view) {
    step_->departure = view.stack.frames.front();
    return {.command = std::string(command), .gpu = view.gpu, .frame = frame, .departure = pc_of(view)};
}

bool Stepper::is_followed_into(const View& view) const {
    return step_ && step_->kind == StepKind::step &&
           find_frame(view, 0, [this](const Frame& frame) { return ThreadNumber{frame.debugger_thread} == thread(); });
}

bool Stepper::is_in_awaited_kernel(const View& view) const {
    const auto index = nearest_user_frame(view);
    return step_ && index && is_kernel(view, *index) && view.stack.frames[*index].function == step_->awaited_kernel;
}

Stepper::Move Stepper::advance(const View& view, std::optional<std::size_t> goal) {
    Step& step = *step_;
    if (goal.value_or(0) > 0) return leave_glue(view, *goal);
    if (step.kind == StepKind::finish) return std::nullopt;
    const Frame& here = view.stack.frames.front();
    if (!step.command.empty()) {
        if (!std::exchange(step.is_mid_line, false) || !is_same_call(here, step.origin)) return std::nullopt;
        return move_from(step.command, here, view);
    }

    const bool has_arrived =
        !std::exchange(step.is_mid_line, false) || !is_same_call(here, step.origin) || here.line != step.origin.line;
    if (has_arrived && (--step.remaining == 0 || !goal)) return std::nullopt;
    step.origin = here;
    return move_from(command_for(step.kind), here, view);
}

Stepper::Move Stepper::leave_glue(const View& view, std::size_t goal) {
    const auto& frames = view.stack.frames;
    step_->is_mid_line = true;
    // Most of a kernel's glue is inlined, and cuda-gdb leaves that reliably only line by line.
    if (frames.front().language == Language::cuda) return move_from("-exec-next", frames.front(), view);
    const bool is_this_thread = frames[goal].debugger_thread == frames.front().debugger_thread;
    if (frames[goal].language == Language::native && is_this_thread)
        return move_from("-exec-finish", frames[goal - 1], view);
    if (frames[goal].language == Language::python && !agent_.can_step()) return std::nullopt;
    expect_return_to(view, goal);
    return wait(view);
}

Stepper::Move Stepper::on_stub(const View& view) {
    // nvcc gives the function that calls the stub the kernel's name.
    const auto namesake = find_frame(view, 0, [](const Frame& frame) { return !core::is_launch_stub(frame.function); });
    step_->awaited_kernel = view.stack.frames[namesake.value_or(0)].function;
    return nearest_user_frame(view, 1) ? on_launch(view, {kernel_for_mi(step_->awaited_kernel)}) : std::nullopt;
}

Stepper::Move Stepper::on_launch(const View& view, const std::set<std::string>& kernel_starts) {
    // cuda-gdb drops a kernel's hit that comes with a stop on the host, even one at which another thread is let pass.
    // So the traps go, and the agent is told nothing new: its step will do if the launch is Python's.
    traps_.disarm();
    const auto launcher = nearest_user_frame(view, 1);
    if (launcher && view.stack.frames[*launcher].language == Language::native) {
        agent_.set_step(std::nullopt);
        expect_return_to(view, *launcher);
    }
    stop_awaiting_kernel();
    for (const std::string& start : debugger_.has_gpu() ? kernel_starts : std::set<std::string>{}) {
        const Reply reply = debugger_.try_execute("-break-insert -f " + start);
        if (const auto number = reply.results["bkpt"]["number"].integer()) kernel_breakpoints_.insert(*number);
    }
    return wait(view);
}

void Stepper::stop_awaiting_kernel() {
    for (const int number : std::exchange(kernel_breakpoints_, {})) debugger_.delete_breakpoint(number);
}

Stepper::Move Stepper::keep_waiting(const View& view) {
    const std::optional<Frame> caller = step_->awaited_caller;
    const auto is_caller = [&](const Frame& frame) { return is_same_call(frame, *caller) && frame.pc == caller->pc; };
    if (!caller || find_frame(view, 0, is_caller)) return wait(view);
    // A C++ exception has gone past the return.
    stop_waiting();
    step_->origin = *caller;
    step_->is_mid_line = true;
    return advance(view, nearest_user_frame(view));
}

// Its return or an exception may also lead to C++ of the user's further out.
void Stepper::expect_python(const View& view, std::size_t index, Goal goal) {
    const auto& frames = view.stack.frames;
    const int thread = frames[index].debugger_thread;
    const auto height = std::ranges::count_if(std::span(frames).subspan(index), [&](const Frame& frame) {
        return core::is_running_python(frame) && frame.debugger_thread == thread;
    });
    agent_.set_step({{goal, step_->kind == StepKind::step, ThreadNumber{thread}, threads_.pthread(ThreadNumber{thread}),
                      static_cast<std::size_t>(height), step_->first_line}});
    const auto caller = find_frame(view, index, [&](const Frame& frame) {
        return frame.language == Language::native && frame.user && frame.line > 0 && frame.debugger_thread == thread;
    });
    if (caller) expect_return_to(view, *caller);
}

void Stepper::expect_return_to(const View& view, std::size_t index) {
    const Frame& caller = view.stack.frames[index];
    const ThreadNumber thread{caller.debugger_thread};
    if (!step_->gpu) step_->thread = thread;
    if (caller.language == Language::python) return expect_python(view, index, Goal::instruction);
    remove(return_breakpoint_);
    return_breakpoint_ = debugger_.insert_breakpoint(caller.pc, thread);
    step_->awaited_caller = caller;
    if (!step_->gpu) expect_catch(caller.debugger_thread);
}

// A throw skips the return that is waited for, and Debian's libgcc does not tell the debugger where it lands.
void Stepper::expect_catch(int thread) {
    if (catch_breakpoint_) return;
    const Reply reply = debugger_.try_execute(fmt::format("-break-insert -p {} --function __cxa_begin_catch", thread));
    catch_breakpoint_ = reply.results["bkpt"]["number"].integer();
}

// gdb usually lets the others run while a thread gets off a breakpoint. If one of them stops first and the step is then
// given again, gdb has forgotten that, and the thread hits the breakpoint that it has never left.
void Stepper::hold_others_at_step_overs(bool holds) {
    if (std::exchange(holds_others_, holds) != holds)
        debugger_.try_execute(holds ? "-gdb-set displaced-stepping off" : "-gdb-set displaced-stepping auto");
}

void Stepper::stop_waiting() {
    remove(return_breakpoint_);
    stop_awaiting_kernel();
    if (!step_) return;
    step_->is_waiting = false;
    step_->awaited_caller.reset();
}

void Stepper::remove(std::optional<int>& breakpoint) {
    if (const auto number = std::exchange(breakpoint, std::nullopt)) debugger_.delete_breakpoint(*number);
}

Stepper::Move Stepper::wait(const View& view) {
    step_->is_waiting = true;
    return Motion{.gpu = view.gpu, .departure = pc_of(view)};
}

}  // namespace pycudadbg::gdb
