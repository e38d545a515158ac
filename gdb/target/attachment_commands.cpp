// How an Attachment gives the user's commands to the debugger: those that only look, and those that move the program.

#include <fmt/core.h>

#include <algorithm>

#include "core/util/text.hpp"
#include "gdb/mi/expression.hpp"
#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {
namespace {

// To the debugger, a Python frame is the interpreter's loop, with its variables and registers.
bool assigns_to_frame(MiClient& debugger, std::string_view expression) {
    return std::ranges::any_of(tokens_that_may_be_assigned(expression), [&](std::string_view token) {
        if (token.starts_with('$')) return !debugger.try_console(fmt::format("info registers {}", token)).error;
        if (!is_name(token)) return false;
        const std::string place = debugger.try_console(fmt::format("info address {}", token)).output;
        return core::contains(place, "is a variable") || core::contains(place, "multi-location");
    });
}

}  // namespace

void Attachment::pass_through(std::string_view command) {
    prepare_for_command();
    pass(command, [&] { return debugger_.console_for_user(command); });
}

void Attachment::pass_expressions(std::string_view command, std::string_view arguments) {
    if (focus_.view().stack.frames.empty()) return pass_through(fmt::format("{} {}", command, arguments));
    prepare_for_command();
    if (focus_.frame().language == core::Language::python && assigns_to_frame(debugger_, arguments))
        throw refusal("this is a Python frame, so that would change the interpreter", "use `print`, which runs Python");
    const std::string resolved = fmt::format("{} {}", command, values_.resolved(arguments));
    pass(fmt::format("{} {}", command, arguments), [&] { return fence_.console_for_user(resolved, arguments); });
}

void Attachment::prepare_for_command() {
    symbols_.load_runtime_libraries();
    values_.load_pretty_printers();
    stacks_.prepare_all_threads();
    symbols_.load_users_libraries();
    if (!focus_.view().stack.frames.empty()) focus_.activate();
}

void Attachment::pass(std::string_view command, const std::function<Reply()>& ask) {
    Reply reply;
    const auto guarded = [&] { guard_.while_on([&] { reply = ask(); }); };
    if (!focus_.view().stack.frames.empty() && focus_.frame().language == core::Language::cuda) {
        guarded();
    } else {
        fence_.while_up(guarded);
    }
    std::string changes;
    for (const MiRecord& notification : reply.notifications) {
        if (notification.text == "breakpoint-created") {
            changes += fmt::format("Set {}.\n", describe(sites_.adopt(notification.results["bkpt"], command)));
        } else if (notification.text == "breakpoint-deleted") {
            const auto deleted = sites_.forget(notification.results["id"].integer().value_or(0));
            if (deleted) changes += fmt::format("Deleted {}.\n", describe(*deleted));
        }
    }
    // The debugger's own words would give breakpoints its numbers, which are not ours.
    if (!changes.empty() || !reply.output.empty()) context_.listener(Message{changes.empty() ? reply.output : changes});
    focus_.refresh();
}

void Attachment::run_until(std::string_view command) {
    require_alive();
    if (focus_.frame().language == core::Language::python)
        throw refusal("this is a Python frame", "use `tbreak LINE`, then `continue`");
    run_by_command(command);
    stepper_.follow(command, focus_.view());
}

void Attachment::step_instructions(std::string_view command) {
    require_compiled_code_on_top(core::split_word(command).first);
    run_by_command(command);
}

void Attachment::resume_with_signal(std::string_view signal) {
    require_alive();
    if (focus_.view().gpu) throw refusal("a GPU thread takes no signal", "select a host thread with `thread N`");
    run_by_command(fmt::format("signal {}", signal));
}

// The debugger would ask before it left the function, and we have told it never to ask.
void Attachment::jump(std::string_view location) {
    require_compiled_code_on_top("jump");
    prepare_for_command();
    const core::Frame& here = focus_.view().stack.frames.front();
    const std::string found = debugger_.console(fmt::format("info line {}", location)).output;
    const core::Address target{core::parse_number<std::uint64_t>(core::word_after(found, "address "), 16).value_or(0)};
    if (location.empty() || focus_.view().selected != 0 || !here.library || !here.library->range().contains(target) ||
        here.library->function_at(target) != here.library->function_at(here.pc))
        throw refusal("`jump` can go only to a line of the innermost host function", "select frame 0, and name one");
    run_by_command(fmt::format("jump {}", location));
}

void Attachment::pop_frame(std::string_view value) {
    require_compiled_code_on_top("return");
    if (focus_.view().gpu) throw refusal("`return` cannot cut a GPU thread's function short", "use `finish`");
    prepare_for_command();
    debugger_.console_for_user(fmt::format("return {}", value));
    focus_.start_at(focus_.view().thread, std::nullopt);
    context_.listener(FocusMoved{focus_.view()});
}

void Attachment::run_by_command(std::string_view command) {
    if (debugger_.has_deferred_stop())
        throw refusal("another thread has come to a breakpoint meanwhile", "`continue` shows it");
    safe_points_.arm_if_due();
    prepare_for_command();
    debugger_.console_for_user(command);
    if (!debugger_.is_running()) throw refusal(fmt::format("the debugger did not run the program for `{}`", command));
    context_.listener(Resuming{});
    stacks_.release();
    state_ = State::running;
}

// Under a Python frame lie the interpreter and our agent, which would not survive being moved.
void Attachment::require_compiled_code_on_top(std::string_view command) {
    require_alive();
    static_cast<void>(focus_.frame());  // Refuses if there is none.
    const auto inner = std::span(focus_.view().stack.frames).first(focus_.view().selected + 1);
    if (std::ranges::count(inner, core::Language::python, &core::Frame::language) > 0) {
        throw refusal(fmt::format("`{}` is for compiled code, and this thread is running Python", command),
                      "use `step`, `next` or `finish`");
    }
}

}  // namespace pycudadbg::gdb
