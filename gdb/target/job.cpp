#include "gdb/api/job.hpp"

#include <algorithm>

#include "core/binary/function_name.hpp"
#include "core/process/proc.hpp"
#include "gdb/target/job_parts.hpp"

namespace pycudadbg::gdb {
namespace {

core::UserCode user_code_for(const JobOptions& options) {
    if (const auto* pid = std::get_if<core::ProcessId>(&options.program))
        return core::user_code_of(*pid, options.user_code);
    if (const auto* dead = std::get_if<PostMortem>(&options.program))
        return dead->project.empty() ? core::user_code_of(dead->target, options.user_code)
                                     : core::UserCode(dead->project, options.user_code);
    const auto& launch = std::get<core::LaunchOptions>(options.program);
    if (options.replayed) return core::user_code_for(*options.replayed, launch.folder, options.user_code);
    return core::user_code_for(launch.target, launch.folder, options.user_code);
}

}  // namespace

JobParts::JobParts(core::EventLoop& loop, JobOptions options, Listener listener)
    : front_end(std::move(listener)),
      log(options.log),
      user_code(user_code_for(options)),
      table(user_code, front_end),
      context{loop, log, user_code, table.breakpoints(), front_end, stops_shown},
      run(std::make_unique<Run>(context, std::move(options))) {
    table.breakpoints().set_filters(run->options().filters);
}

void JobParts::restart(std::optional<JobOptions> options) {
    if (!run->is_launched())
        throw not_possible("pycudadbg did not start this program, so it cannot start it again", "use `pycudadbg run`");
    const auto is_enabled = [](const auto& entry) { return entry.second.enabled; };
    const bool stops_at_start =
        options ? options->stop_at_start
                : run->options().stop_at_start && std::ranges::none_of(table.breakpoints().all(), is_enabled);
    std::unique_ptr<Run> next;
    try {
        next = std::make_unique<Run>(context, std::move(options).value_or(run->options()));
    } catch (const core::Error& failure) {
        for (const core::Finding& finding : failure.findings()) front_end(finding);
        throw refusal("the program was not restarted, and is still where it was", "mend that, then restart again");
    }
    run->leave();
    run->publish(Exited{.status = {}, .was_quit = true});
    table.renew_after(*run);
    std::exchange(run, std::move(next)).reset();
    start(stops_at_start);
}

// The start of a replay is that of its kernel.
void JobParts::start(bool stops_at_start) {
    const core::CapturePointer& replayed = run->options().replayed;
    if (replayed && std::exchange(stops_at_start, false))
        table.add({.location = {.function = core::short_symbol_name(replayed->launch.kernel)}, .temporary = true},
                  *run);
    run->start(stops_at_start);
}

void JobParts::conclude(const Exited& exited) {
    if (run->explain(exited)) table.explain_those_never_hit(*run);
    if (const auto failure = log.failure()) front_end(*failure);
    run->publish(exited);
}

Job::Job(core::EventLoop& loop, JobOptions options, Listener listener)
    : parts_(std::make_unique<JobParts>(loop, std::move(options), std::move(listener))) {}

Job::~Job() = default;

void Job::start() { parts_->start(parts_->run->options().stop_at_start); }

Job::State Job::advance() {
    if (const auto exited = parts_->run->advance()) parts_->conclude(*exited);
    parts_->cancelling.reset();
    if (parts_->run->has_ended()) return State::ended;
    return stop_of(process_in_view()) ? State::stopped : State::running;
}

bool Job::has_news() const { return parts_->run->processes().has_news(); }

ProcessNumber Job::process_in_view() const { return parts_->run->processes().number_in_view(); }

std::optional<ShownStop> Job::stop_of(ProcessNumber process) const {
    const Process* found = parts_->run->processes().find(process);
    return found != nullptr && found->is_at_shown_stop() ? found->shown_stop : std::nullopt;
}

bool Job::controls_python(ProcessNumber process) const {
    const Process* found = parts_->run->processes().find(process);
    return found != nullptr && found->controls_python();
}

const Breakpoints& Job::breakpoints() const { return parts_->table.breakpoints(); }

bool Job::is_attached() const { return parts_->run->is_attached(); }

bool Job::is_launched() const { return parts_->run->is_launched(); }

bool Job::can_restart_with(const JobOptions& options) const {
    const JobOptions& now = parts_->run->options();
    return is_launched() && options.user_code == now.user_code && options.log == now.log &&
           user_code_for(options).project() == parts_->user_code.project();
}

std::optional<core::ProcessId> Job::program() const { return parts_->run->program(); }

core::ProcessId Job::process_group() const { return parts_->run->process_group(); }

core::Path Job::folder() const { return parts_->run->folder(); }

std::vector<core::Path> Job::sources(const core::Path& tail) const { return parts_->user_code.sources(tail); }

void Job::interrupt() { parts_->run->processes().interrupt(process_in_view()); }

void Job::cancel_request(bool is_urgent) {
    const auto cancel = [this] {
        for (Attachment* attachment : parts_->run->processes().attachments()) {
            // A slow debugger would otherwise always find one more signal queued behind the last.
            if (attachment->is_serving_user() && !attachment->interrupter().has_signal_under_way())
                attachment->interrupter().interrupt();
        }
    };
    parts_->run->processes().cancel_compilers();
    if (!is_urgent) return cancel();
    // Again and again, as the debugger can miss it between two calls in the program. Not at once, as a call that is
    // just being set up is cancelled safely only once it runs.
    parts_->cancelling = parts_->context.loop.every(std::chrono::milliseconds(50), cancel);
}

void Job::freeze() {
    parts_->run->processes().freeze();
    // Until it has stopped, the program can read what is typed for the shell.
    if (const Process* process = parts_->run->processes().in_view();
        process != nullptr && process->attachment() != nullptr)
        core::wait_while([&] { return !core::is_held_by_debugger(process->pid()); }, std::chrono::milliseconds(500));
}

void Job::send_signal(int signal) const { parts_->run->send_signal(signal); }

}  // namespace pycudadbg::gdb
