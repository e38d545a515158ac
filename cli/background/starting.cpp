#include "cli/background/starting.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/background/parts.hpp"
#include "core/launch/invocation.hpp"
#include "core/process/sockets.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::cli {
namespace {

struct ClaimedJob {
    JobFolder folder;
    core::Descriptor listener;
    JobSummary summary;
};

ClaimedJob claim_job(const std::string& chosen_name, const JobTitle& title) {
    const core::ProcessId us{getpid()};
    const std::string stem = as_plain_name(title.name.substr(0, 30));
    for (int attempt = 1;; ++attempt) {
        const JobFolder folder(!chosen_name.empty() ? chosen_name
                               : attempt == 1       ? stem
                                                    : fmt::format("{}-{}", stem, attempt));
        const JobSummary summary{.name = folder.name(), .command = title.command, .program = us, .server = us};
        if (auto listener = folder.claim(summary, !chosen_name.empty())) return {folder, std::move(listener), summary};
        if (!chosen_name.empty())
            throw core::FatalError(core::error("job.name-taken",
                                               fmt::format("there is already a job `{}`", chosen_name),
                                               "`send` it `quit` or `restart`, or choose another name"));
    }
}

// Whoever reads the starter's output must not wait for the job. Input that was redirected is still the program's.
void leave_terminal() {
    setsid();
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (stream != STDIN_FILENO || isatty(stream) != 0) core::take_over(stream);
    }
}

void serve_job(Switchboard& board, const JobTitle& title, const JobWork& work) {
    std::optional<core::ExitStatus> program;
    const auto failure = Output().attempt("", [&] { program = work(board); });
    // A build that `quit` has cut short is no failure.
    if (!failure || board.is_asked_to_end()) return board.finish(program, program.value_or(core::ExitStatus{}), false);
    for (const core::Finding& finding : failure->findings()) board.tell(finding);
    board.finish(std::nullopt, {status_after_failure(title, *failure)}, true);
}

Part introduction(const JobSummary& job, const BackgroundOptions& options) {
    return {
        .text = fmt::format("This is job `{}`. Use `send` to give it commands, and `quit` last. It ends by itself if "
                            "it is left stopped for {}.\n",
                            job.name, describe_duration(core::from_seconds(options.idle_seconds))),
        .records = job_record(job)};
}

}  // namespace

int status_after_failure(const JobTitle& title, const core::Error& failure) {
    return title.is_launched ? own_failure_status : status_after(failure);
}

JobTitle title_of(const core::Target& target) {
    using TargetKind = core::Target::Kind;
    const auto script =
        std::ranges::find_if(target.words, [](const std::string& word) { return word.ends_with(".py"); });
    const core::Path main =
        target.kind == TargetKind::command && script != target.words.end() ? *script : target.words.front();
    return {target.kind == TargetKind::code ? "" : main.stem(), core::shell_words_of(target), true};
}

int start_job(const BackgroundOptions& options, const JobTitle& title, const std::vector<std::string>& commands,
              const std::string& json, const JobWork& work) {
    Output output;
    if (json != "-") output.send_text_to(TextOutput(STDOUT_FILENO));
    core::ExitStatus status;
    const auto failure = output.attempt(json, [&] {
        const Order order = options.order_for(commands);
        ClaimedJob job = claim_job(options.name, title);
        core::SocketPair line(core::SocketKind::stream);
        if (core::checked(fork(), "fork") == 0) {
            line.near_end = {};
            output = {};
            leave_terminal();
            job.summary.program = job.summary.server = core::ProcessId{getpid()};
            // Nothing may be thrown into the starter's code.
            Output().attempt("", [&] {
                Switchboard board(job.folder, std::move(job.listener), job.summary,
                                  core::from_seconds(options.idle_seconds));
                board.take_first_call(std::move(line.far_end), order);
                serve_job(board, title, work);
            });
            _exit(EXIT_SUCCESS);
        }
        job.listener = {};
        line.far_end = {};

        // To give up on it would end it.
        Answer answer = await_answer(job.folder, line.near_end, order, std::chrono::steady_clock::time_point::max());
        if (answer.job.state != JobSummary::State::ended) answer.parts.push_back(introduction(answer.job, options));
        show_answer(answer, options, output);
        status = answer.status;
        if (answer.has_failed && !title.is_launched && status.code == 0) status = {failure_status};
    });
    if (failure) {
        output.show(*failure);
        status = {status_after_failure(title, *failure)};
    }
    return output.finish({.status = status, .was_quit = true});
}

}  // namespace pycudadbg::cli
