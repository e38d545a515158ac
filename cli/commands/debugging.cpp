#include "cli/commands/debugging.hpp"

#include <fmt/core.h>

#include "cli/background/workers.hpp"
#include "cli/prompt/repl.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {

int Debugging::to_end(const Description& describe) {
    if (options_.background.is_wanted) return in_background(describe);
    const auto failure = output_.attempt(options_.json, [&] {
        if (!options_.batch && Terminal::is_attended())
            output_.send_text_to(TextOutput(terminal_.emplace().descriptor(), true));
        gdb::JobOptions job = common_job_options();
        if (describe(job, terminal_.has_value())) debug(std::move(job));
    });
    if (failure) {
        terminal_.reset();
        output_.send_text_to({});
        output_.show(*failure);
        exit_ = {.status = {status_after_failure(title_, *failure)}, .was_quit = true};
    } else if (!title_.is_launched && output_.has_shown_error()) {
        exit_.status = {failure_status};
    }
    if (terminal_) terminal_->take_back();
    return output_.finish(exit_);
}

int Debugging::in_background(const Description& describe) {
    return start_job(options_.background, title_, options_.commands, options_.json, [&](Switchboard& board) {
        board_ = &board;
        gdb::JobOptions job = common_job_options();
        return describe(job, true) ? serve_debugging(board, std::move(job), options_.breakpoints, shows_next_stop_)
                                   : std::nullopt;
    });
}

gdb::JobOptions Debugging::common_job_options() const {
    gdb::JobOptions job{
        .program = core::ProcessId{},
        .debugger = options_.debugger,
        .user_code = options_.user_code,
        .symbol_files = {options_.symbol_files.begin(), options_.symbol_files.end()},
        .log = options_.log,
        .filters = {.raised_in_python = options_.breaks_on_raise, .test_failures = options_.breakpoints.empty()},
    };
    if (terminal_) {
        job.if_launcher_dies = [this] { terminal_->restore_from_another_process(); };
        job.descriptor_if_launcher_dies = terminal_->descriptor();
    }
    return job;
}

void Debugging::debug(gdb::JobOptions options) {
    core::EventLoop loop;
    gdb::Job job(loop, std::move(options), [this](const gdb::Event& event) { on_event(event); });
    if (terminal_ && title_.is_launched) job_on_terminal_ = &job;
    for (const std::string& text : options_.breakpoints)
        job.ask(gdb::request::AddBreakpoint{{.location = gdb::parse_location(text, job.folder())}});

    Repl repl(
        loop, job, [this](const gdb::Event& event) { show(event); }, options_.commands, terminal_.has_value());
    repl.run();
    if (const auto& unused = repl.unused_commands(); !unused.empty()) {
        show(core::warning("command.never-ran",
                           fmt::format("the program ended before these commands ran: `{}`", core::join(unused, "`, `")),
                           "commands run only while it is stopped, so add a breakpoint that it reaches"));
    }
}

void Debugging::on_event(const gdb::Event& event) {
    if (const auto* exited = std::get_if<gdb::Exited>(&event)) {
        exit_ = *exited;  // It is shown last of all.
    } else {
        show(event);
    }
    if (job_on_terminal_ != nullptr && std::holds_alternative<gdb::Resuming>(event))
        terminal_->give_to(job_on_terminal_->process_group());
}

void Debugging::show(const gdb::Event& event) {
    if (board_ != nullptr) return board_->tell(event);
    if (terminal_ && std::holds_alternative<gdb::Stopped>(event)) terminal_->take_back();
    if (!std::holds_alternative<gdb::Stopped>(event) || std::exchange(shows_next_stop_, true)) output_.show(event);
}

}  // namespace pycudadbg::cli
