#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/driver.hpp"
#include "cli/output.hpp"
#include "cli/terminal.hpp"
#include "core/text.hpp"

namespace pycudadbg::cli {
namespace {

gdb::DebugBuildUse debug_build_use(const RunOptions& options) {
    if (options.no_debug_build) return gdb::DebugBuildUse::never;
    return options.build ? gdb::DebugBuildUse::build_first : gdb::DebugBuildUse::if_current;
}

gdb::JobOptions job_options(const RunOptions& options, const std::optional<Terminal>& terminal) {
    gdb::JobOptions job{
        .target = options.target,
        .python = options.python,
        .debugger = options.debugger,
        .folder = core::resolved(options.folder.empty() ? "." : options.folder),
        .environment = environment_with(options.variables),
        .user_code = options.user_code,
        .symbol_files = {options.symbol_files.begin(), options.symbol_files.end()},
        .log = options.log,
        .debug_build = debug_build_use(options),
        .project = options.project.empty() ? core::Path() : core::resolved(options.project),
        .block_launches = !options.no_blocking,
        .stop_at_entry = terminal && options.breakpoints.empty(),
        .stdout_to_stderr = options.json == "-",
        // In a batch the terminal's keys must reach the program and the rest of a pipeline alike.
        .own_process_group = terminal || !Terminal::exists(),
    };
    if (!options.folder.empty() && !job.environment.get("PWD").empty()) job.environment.set("PWD", job.folder);
    if (terminal) {
        job.if_launcher_dies = [&terminal] { terminal->restore_from_another_process(); };
        job.descriptor_if_launcher_dies = terminal->descriptor();
    }
    return job;
}

class Run {
public:
    explicit Run(const RunOptions& options) : options_(options) {}

    int to_end() {
        const auto failure = output_.attempt(options_.json, [this] {
            if (!options_.batch && Terminal::is_attended())
                output_.send_text_to(TextOutput(terminal_.emplace().descriptor(), true));
            debug();
        });
        if (failure) fail(*failure);
        if (terminal_) terminal_->take_back();
        return output_.finish(exit_);
    }

private:
    void debug() {
        core::EventLoop loop;
        gdb::Job job(loop, job_options(options_, terminal_), [this](const gdb::Event& event) { on_event(event); });
        program_group_ = job.process_group();
        for (const std::string& text : options_.breakpoints) {
            job.add_breakpoint(gdb::parse_location(text, job.folder()), false);
        }

        Driver driver(
            loop, job, [this](const gdb::Event& event) { show(event); }, options_.commands, terminal_.has_value());
        driver.run();
        if (const auto& unused = driver.unused_commands(); !unused.empty()) {
            show(core::warning(
                "command.never-ran",
                fmt::format("the program ended before these commands ran: `{}`", core::join(unused, "`, `")),
                "commands run only while it is stopped, so add a breakpoint that it reaches"));
        }
    }

    void on_event(const gdb::Event& event) {
        if (const auto* exited = std::get_if<gdb::Exited>(&event)) {
            exit_ = *exited;  // It is shown last of all.
        } else {
            show(event);
        }
        if (terminal_ && std::holds_alternative<gdb::Resuming>(event)) terminal_->give_to(program_group_);
    }

    void show(const gdb::Event& event) {
        if (terminal_ && std::holds_alternative<gdb::Stopped>(event)) terminal_->take_back();
        output_.show(event);
    }

    void fail(const core::Finding& finding) {
        terminal_.reset();
        output_.send_text_to({});
        show(finding);
        exit_ = {.status = {own_failure_status}};
    }

    const RunOptions& options_;
    std::optional<Terminal> terminal_;
    Output output_;
    core::ProcessId program_group_{};
    gdb::Exited exit_;
};

}  // namespace

int execute(const RunOptions& options) { return Run(options).to_end(); }

}  // namespace pycudadbg::cli
