#include "gdb/api/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

core::UserCode user_code_for(const JobOptions& options) {
    if (const auto* pid = std::get_if<core::ProcessId>(&options.program))
        return core::user_code_of(*pid, options.user_code);
    if (const auto* dead = std::get_if<PostMortem>(&options.program))
        return dead->project.empty() ? core::user_code_of(dead->target, options.user_code)
                                     : core::UserCode(dead->project, options.user_code);
    const auto& launch = std::get<core::LaunchOptions>(options.program);
    return core::user_code_for(launch.target, launch.folder, options.user_code);
}

}  // namespace

Job::Job(core::EventLoop& loop, JobOptions options, Listener listener)
    : front_end_(std::move(listener)),
      log_(options.log),
      user_code_(user_code_for(options)),
      context_{loop, log_, user_code_, breakpoints_, front_end_},
      anchors_([this](const core::Path& tail) { return find_source(tail); }),
      run_(std::make_unique<Run>(context_, std::move(options))) {
    breakpoints_.set_filters(run_->options().filters);
}

void Job::start() { run_->start(run_->options().stop_at_start); }

void Job::restart(std::optional<JobOptions> options) {
    if (!is_launched())
        throw refusal("pycudadbg did not start this program, so it cannot start it again", "use `pycudadbg run`");
    const auto is_enabled = [](const auto& entry) { return entry.second.enabled; };
    const bool stops_at_start =
        options ? options->stop_at_start
                : run_->options().stop_at_start && std::ranges::none_of(breakpoints_.all(), is_enabled);
    std::unique_ptr<Run> next;
    try {
        next = std::make_unique<Run>(context_, std::move(options).value_or(run_->options()));
    } catch (const core::Error& failure) {
        for (const core::Finding& finding : failure.findings()) front_end_(finding);
        throw refusal("the program was not restarted, and is still where it was", "mend that, then restart again");
    }
    run_->leave();
    run_->publish(Exited{.status = {}, .was_quit = true});
    renew_breakpoints();
    std::exchange(run_, std::move(next)).reset();
    run_->start(stops_at_start);
}

bool Job::can_restart_with(const JobOptions& options) const {
    return is_launched() && options.user_code == run_->options().user_code && options.log == run_->options().log &&
           user_code_for(options).project() == user_code_.project();
}

// A library that is older than its source still has the old lines.
void Job::renew_breakpoints() {
    const auto& launch = std::get<core::LaunchOptions>(run_->options().program);
    const auto has_old_code = [&](const core::Path& source) {
        return launch.debug_build != core::DebugBuildUse::build_first &&
               std::ranges::any_of(run_->history().libraries, [&](const core::LibraryPointer& library) {
                   std::error_code missing;
                   return library->debug_info() != nullptr && user_code_.owns(*library) &&
                          library->debug_info()->has_source(source) &&
                          last_write_time(library->path(), missing) < last_write_time(source, missing);
               });
    };
    unbound_reasons_.clear();
    for (const auto& [number, old] : std::map(breakpoints_.all())) {
        if (!old.command.empty()) {
            breakpoints_.remove(number);
            front_end_(Message{fmt::format("Deleted {}, which was for the last run.\n", describe(old))});
            continue;
        }
        Breakpoint& breakpoint = breakpoints_.at(number);
        breakpoint.forget_run();
        breakpoint.location.line = anchors_.follow(breakpoint, has_old_code);
        if (breakpoint.location != old.location)
            front_end_(Message{
                fmt::format("Breakpoint {} has followed its line to {}.\n", number, describe(breakpoint.location))});
    }
}

core::Path Job::folder() const {
    if (const auto* launch = std::get_if<core::LaunchOptions>(&run_->options().program)) return launch->folder;
    return core::resolved(".");
}

Job::State Job::advance() {
    if (const auto exited = run_->advance()) conclude(*exited);
    return state();
}

bool Job::has_news() const { return run_->processes().has_news(); }

Job::State Job::state() const {
    if (run_->has_ended()) return State::ended;
    return run_->processes().is_stopped() ? State::stopped : State::running;
}

Attachment* Job::focused_attachment() const {
    return run_->processes().focus() == nullptr ? nullptr : run_->processes().focus()->attachment();
}

std::optional<core::ProcessId> Job::debugged_process() const {
    return focused_attachment() == nullptr ? std::nullopt : std::optional(focused_attachment()->pid());
}

void Job::interrupt() { run_->processes().interrupt(); }

void Job::pause() {
    if (run_->processes().is_empty()) {
        run_->processes().stop_at_start();
    }
    interrupt();
}

// It is called again and again, and a slow debugger would always find one more signal queued behind the last.
void Job::cancel_command() {
    for (Attachment* attachment : run_->processes().attachments()) {
        if (attachment->is_serving_user() && !attachment->interrupter().has_signal_under_way())
            attachment->interrupter().interrupt();
    }
}

void Job::freeze() {
    for (Attachment* attachment : run_->processes().attachments()) {
        if (attachment->state() == State::running) attachment->interrupter().freeze();
    }
}

void Job::quit(int signal) {
    run_->leave();
    const bool is_by_signal = signal != 0 && is_launched();
    conclude({.status = is_by_signal ? core::ExitStatus{128 + signal, signal} : core::ExitStatus{}, .was_quit = true});
}

void Job::resume() {
    attachment();  // It refuses unless there is a stop.
    run_->processes().resume();
}

void Job::run_to_end() {
    if (!is_launched()) return quit();
    try {
        change_breakpoints(&Breakpoints::drop_all);
        resume();
    } catch (const core::RequestError&) {
        if (!has_news()) throw;  // Otherwise it has been killed, which advance() will find.
    }
}

const Breakpoint& Job::add_breakpoint(Breakpoint wanted) {
    if (std::holds_alternative<PostMortem>(run_->options().program))
        throw refusal("this is a core file, so nothing can run to a breakpoint");
    const Location& location = wanted.location;
    if (is_python_file(location.file) &&
        (is_attached() || (run_->processes().focus() != nullptr && !run_->processes().focus()->controls_python()))) {
        core::Finding why = python_is_not_controlled("cannot break at " + describe(location)).finding();
        throw core::RequestError(core::error("breakpoint.unsupported", std::move(why.cause), std::move(why.remedy)));
    }
    const auto is_it = [&](const core::Path& file) { return core::has_tail(file, location.file); };
    wanted.is_for_users_files = is_python_file(location.file) && location.file.is_relative() &&
                                (user_code_.claims(location.file) || std::ranges::any_of(sources(), is_it));
    if (!location.file.empty() && !wanted.is_for_users_files) user_code_.claim(location.file);
    const Breakpoint& breakpoint = breakpoints_.add(std::move(wanted));
    if (run_->has_begun()) run_->history().intermittent.insert(breakpoint.number);
    if (is_launched()) anchors_.add(breakpoint);
    try {
        run_->processes().apply_breakpoints();
    } catch (const core::RequestError&) {
        breakpoints_.remove(breakpoint.number);
        throw;
    }
    return breakpoint;
}

void Job::change_breakpoints(const std::function<void(Breakpoints&)>& change) {
    const auto before = breakpoints_.all();
    change(breakpoints_);
    for (const auto& [number, now] : breakpoints_.all()) {
        const bool has_changed = !before.contains(number) || before.at(number).location != now.location;
        if (!now.enabled || (has_changed && run_->has_begun())) run_->history().intermittent.insert(number);
    }
    run_->processes().apply_breakpoints();
}

std::optional<std::string> Job::why_unbound(const Breakpoint& breakpoint) {
    if (breakpoint.binding != Breakpoint::Binding::none && !breakpoint.has_bad_condition) return std::nullopt;
    // Finding the reason takes a search, so it waits for a stop, and is kept until more code has been loaded.
    const bool is_python = is_python_file(breakpoint.location.file);
    const std::size_t libraries =
        state() == State::stopped && !is_python ? run_->processes().focus()->libraries().ever_loaded().size() : 0;
    const auto [known, is_new] =
        unbound_reasons_.try_emplace(breakpoint.number, 0, "no code has been found for it yet");
    if (is_new && is_python) {
        const auto lines = core::read_source_lines(breakpoint.location.file);
        if (lines && breakpoint.location.line <= std::ssize(*lines)) known->second.second.reset();
    }
    if (libraries > known->second.first || breakpoint.has_bad_condition) {
        RunHistory history = run_->processes().history();
        history.was_cut_short = true;
        known->second = {libraries, explain_unbound(breakpoint, history, user_code_)};
    }
    return known->second.second;
}

std::vector<core::Path> Job::sources() const {
    std::vector<core::Path> files;
    core::for_each_file_under(user_code_.project(), [&](const core::Path& file) {
        if ((core::is_compiled_source(file) || is_python_file(file)) && user_code_.owns_source(file))
            files.push_back(file);
    });
    return files;
}

core::Path Job::find_source(const core::Path& tail) const {
    if (tail.is_absolute()) return tail;
    auto files = sources();
    std::erase_if(files, [&](const core::Path& file) { return !core::has_tail(file, tail); });
    return files.size() == 1 ? files.front() : files.empty() ? folder() / tail : core::Path();
}

Attachment& Job::attachment() {
    if (state() != State::stopped) throw refusal("the program is not stopped");
    return *focused_attachment();
}

void Job::conclude(const Exited& exited) {
    const bool has_run_python = run_->explain(exited);
    for (const auto& [number, breakpoint] : breakpoints_.all()) {
        const bool was_wanted =
            (breakpoint.enabled || breakpoint.was_dropped) && breakpoint.command.empty() && !breakpoint.catches_throws;
        if (has_run_python && was_wanted && breakpoint.hits == 0 &&
            (run_->options().explains_unreached || why_unbound(breakpoint)))
            front_end_(explain_never_hit(breakpoint, run_->history(), user_code_));
    }
    if (const auto failure = log_.failure()) front_end_(*failure);
    run_->publish(exited);
}

}  // namespace pycudadbg::gdb
