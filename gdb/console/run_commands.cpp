// The commands that run, restart or leave the program.
#include <fmt/core.h>

#include "gdb/console/command_handlers.hpp"

namespace pycudadbg::gdb::handlers {
namespace {

using Move = request::Move::Kind;

void step_by(CommandContext& context, StepKind kind, std::string_view count) {
    context.job.ask(request::Step{context.focus.frame(), kind, number_argument(count, 1, 1)});
}

void move_by(CommandContext& context, Move kind, std::string_view argument) {
    context.job.ask(request::Move{context.focus.frame(), kind, std::string(argument)});
}

}  // namespace

void resume(CommandContext& context, std::string_view arguments) {
    if (!arguments.empty())
        throw bad_arguments("`continue` takes no count", "`ignore N COUNT` skips hits of a breakpoint");
    context.job.ask(request::Continue{context.focus.process()});
}

void step(CommandContext& context, std::string_view arguments) { step_by(context, StepKind::step, arguments); }
void next(CommandContext& context, std::string_view arguments) { step_by(context, StepKind::next, arguments); }
void finish(CommandContext& context, std::string_view arguments) { step_by(context, StepKind::finish, arguments); }
void advance(CommandContext& context, std::string_view arguments) { move_by(context, Move::advance, arguments); }

void until(CommandContext& context, std::string_view arguments) {
    const View view = context.view();
    if (!view.is_in_python()) return move_by(context, Move::until, arguments);
    const int line = core::users_frame(view.stack).line;
    context.job.ask(
        request::Step{context.focus.frame(), StepKind::next, 1, number_argument(arguments, line + 1, line + 1)});
}

// As in pdb in a Python frame, where it does not resume, and as in gdb in any other.
void jump(CommandContext& context, std::string_view arguments) {
    if (!context.view().is_in_python()) return move_by(context, Move::jump, arguments);
    context.move_to(context.job.ask(request::JumpInPython{context.focus.frame(), number_argument(arguments, 1)}));
}

void resume_with_signal(CommandContext& context, std::string_view arguments) {
    move_by(context, Move::signal, arguments);
}

void step_instruction(CommandContext& context, std::string_view arguments) {
    move_by(context, Move::stepi, std::to_string(number_argument(arguments, 1, 1)));
}

void next_instruction(CommandContext& context, std::string_view arguments) {
    move_by(context, Move::nexti, std::to_string(number_argument(arguments, 1, 1)));
}

// As in pdb in a Python frame, and as in gdb in any other.
void return_from_frame(CommandContext& context, std::string_view arguments) {
    if (!context.view().is_in_python())
        return context.move_to(context.job.ask(request::PopFrame{context.focus.frame(), std::string(arguments)}));
    if (!arguments.empty())
        throw not_possible("a Python function cannot be made to return a value", "`return` alone runs it to its end");
    finish(context, "");
}

void interrupt(CommandContext& context, std::string_view /*arguments*/) {
    if (!context.job.stop_of(context.focus.process())) context.job.ask(request::Pause{context.focus.process()});
}

// Every front end waits after a command until the program has stopped.
void wait_for_stop(CommandContext& /*context*/, std::string_view arguments) {
    if (!arguments.empty()) throw bad_arguments("`wait` takes no time", "give `send` the option --timeout SECONDS");
}

void restart(CommandContext& context, std::string_view arguments) {
    if (!arguments.empty())
        throw bad_arguments("the program starts again with the arguments that it had", "write `restart` alone");
    context.job.ask(request::Restart{});
}

void quit(CommandContext& context, std::string_view /*arguments*/) { context.job.ask(request::Quit{}); }

// These would take the process from under the attachment.
void refuse_target_change(CommandContext& /*context*/, std::string_view /*arguments*/) {
    throw not_possible("the program is already started, and pycudadbg keeps to it",
                       "`continue` runs it, `restart` starts it again and `quit` leaves");
}

void detach(CommandContext& context, std::string_view arguments) {
    if (!context.job.is_attached()) refuse_target_change(context, arguments);
    context.job.ask(request::Quit{});
}

}  // namespace pycudadbg::gdb::handlers
