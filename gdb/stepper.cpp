#include "gdb/stepper.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pycudadbg::gdb {
namespace {

using core::Frame;
using core::Language;

// The user's innermost frame, if only compiled glue of the same processor lies inside it.
std::optional<std::size_t> nearest_user_frame(const View& view) {
    const auto& frames = view.stack.frames;
    for (std::size_t i = 0; i < frames.size() && frames[i].language == frames.front().language; ++i) {
        if (frames[i].user && frames[i].line > 0 && frames[i].language != Language::python) return i;
    }
    return std::nullopt;
}

bool is_same_call(const Frame& one, const Frame& other) {
    return one.language == other.language && one.extent.end == other.extent.end && one.function == other.function;
}

std::string_view command_for(StepKind kind) { return kind == StepKind::step ? "-exec-step" : "-exec-next"; }

}  // namespace

void Stepper::plan(StepKind kind, int count, const View& view) {
    const auto& frames = view.stack.frames;
    const std::size_t index = kind == StepKind::finish ? view.selected : nearest_user_frame(view).value_or(0);
    if (frames.empty() || frames[index].language == Language::python ||
        (kind != StepKind::finish && frames[index].line == 0)) {
        throw refusal("the program is not in C++ or CUDA code with line numbers, and Python cannot be stepped",
                      "set a breakpoint in your compiled code, then `continue`");
    }
    const bool is_kernel = frames[index].language == Language::cuda &&
                           (index + 1 == frames.size() || frames[index + 1].language != Language::cuda);
    if (kind == StepKind::finish && is_kernel) {
        throw refusal("a kernel has no caller on the GPU to return to",
                      "set a breakpoint on the line after its launch, then `continue`");
    }
    cancel();
    plan_ = {kind, count, frames[index]};
    if (frames[index].language != Language::native) return;

    // A throw skips the return that gdb waits for, and Debian's libgcc does not tell it where that lands.
    const Reply reply = debugger_.try_execute(
        fmt::format("-break-insert -p {} --function __cxa_begin_catch", frames[index].debugger_thread));
    catch_breakpoint_ = reply.results["bkpt"]["number"].integer();
}

void Stepper::follow(std::string_view command, const View& view) {
    if (view.stack.frames.empty() || view.stack.frames[view.selected].language != Language::native) return;
    plan_ = {StepKind::next, 1, view.stack.frames[view.selected], false, std::string(command)};
}

void Stepper::cancel() {
    plan_.reset();
    if (const auto number = std::exchange(catch_breakpoint_, std::nullopt)) {
        debugger_.try_execute(fmt::format("-break-delete {}", *number));
    }
}

bool Stepper::carry_on(const View& view) {
    if (!plan_) return false;
    // Whoever steps in glue means to stay there.
    return advance(*plan_, view, plan_->origin.user ? nearest_user_frame(view) : std::nullopt);
}

bool Stepper::set_off(const View& view) {
    if (!plan_) return false;
    const auto& frames = view.stack.frames;
    const auto origin =
        std::ranges::find_if(frames, [&](const Frame& frame) { return is_same_call(frame, plan_->origin); });
    if (origin == frames.end()) return carry_on(view);
    if (plan_->kind == StepKind::finish) {
        run("-exec-finish", *origin, view);
        return true;
    }
    plan_->is_mid_line = true;
    return advance(*plan_, view, origin - frames.begin());
}

std::optional<ThreadNumber> Stepper::thread() const {
    if (!plan_ || plan_->origin.language != Language::native) return std::nullopt;
    return ThreadNumber{plan_->origin.debugger_thread};
}

bool Stepper::advance(Plan& plan, const View& view, std::optional<std::size_t> goal) {
    const auto& frames = view.stack.frames;
    if (frames.empty()) return false;
    if (goal.value_or(0) > 0) {
        // Most of a kernel's glue is inlined, and cuda-gdb leaves that reliably only line by line.
        const bool on_device = frames.front().language == Language::cuda;
        run(on_device ? "-exec-next" : "-exec-finish", frames[on_device ? 0 : *goal - 1], view);
        plan.is_mid_line = true;
        return true;
    }
    if (plan.kind == StepKind::finish) return false;
    if (!plan.command.empty()) {
        if (!std::exchange(plan.is_mid_line, false) || !is_same_call(frames.front(), plan.origin)) return false;
        threads_.select(frames.front(), view.gpu);
        debugger_.console(plan.command);
        return true;
    }

    const Frame& here = frames.front();
    const bool has_arrived =
        !std::exchange(plan.is_mid_line, false) || !is_same_call(here, plan.origin) || here.line != plan.origin.line;
    if (has_arrived && (--plan.remaining == 0 || !goal)) return false;
    plan.origin = here;
    run(command_for(plan.kind), here, view);
    return true;
}

void Stepper::run(std::string_view command, const Frame& frame, const View& view) {
    threads_.select(frame, view.gpu);
    debugger_.execute(command);
}

}  // namespace pycudadbg::gdb
