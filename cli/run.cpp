#include "cli/run.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/driver.hpp"
#include "cli/json_output.hpp"
#include "cli/terminal.hpp"
#include "cli/text_output.hpp"
#include "core/text.hpp"

namespace pycudadbg::cli {
namespace {

core::Environment environment_with(const std::vector<std::string>& assignments) {
    auto environment = core::Environment::current();
    for (const std::string& assignment : assignments) {
        const auto equals = assignment.find('=');
        if (equals == 0 || equals == std::string::npos) {
            throw core::Failure(core::error("usage.invalid", fmt::format("--env {} sets nothing", assignment),
                                            "write --env NAME=VALUE"));
        }
        environment.set(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
    return environment;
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
        try {
            if (!options_.json.empty()) json_.emplace(options_.json);
            if (!options_.batch && Terminal::is_attended()) text_ = TextOutput(terminal_.emplace().descriptor(), true);
            debug();
        } catch (const core::Failure& failure) {
            fail(failure.finding());
        } catch (const std::exception& problem) {
            fail(core::error("internal.error", problem.what(),
                             "run again with `--log FILE`, and attach that file to a bug report"));
        }
        show(exit_);
        if (json_ && json_->failure()) text_.show(*json_->failure());
        return exit_.status.code;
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
        if (terminal_ && (std::holds_alternative<gdb::Stopped>(event) || std::holds_alternative<gdb::Exited>(event))) {
            terminal_->take_back();
        }
        text_.show(event);
        if (json_) json_->show(event);
    }

    void fail(const core::Finding& finding) {
        terminal_.reset();
        text_ = TextOutput(STDERR_FILENO, false);
        show(finding);
        exit_ = {.status = {own_failure_status}};
    }

    const RunOptions& options_;
    std::optional<Terminal> terminal_;
    TextOutput text_{STDERR_FILENO, false};
    std::optional<JsonOutput> json_;
    core::ProcessId program_group_{};
    gdb::Exited exit_;
};

}  // namespace

int run(const RunOptions& options) { return Run(options).to_end(); }

}  // namespace pycudadbg::cli
