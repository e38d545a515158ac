#include "core/launch/wrapped_program.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/launch/strays.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::core {

WrappedProgram::WrappedProgram(const WrapperOptions& options, std::function<void(RuntimeReport)> on_report,
                               FindingSink report)
    : report_(std::move(report)),
      own_process_group_(options.own_process_group),
      loop_(options.loop),
      goes_on_(options.goes_on),
      cleanup_(*loop_, {.clean_up =
                            [this, own_clean_up = options.if_launcher_dies] {
                                kill_stray_pythons(folder_);
                                own_clean_up();
                                folder_.remove();
                            },
                        .on_suspend_key = [] {}}),
      launch_(*loop_, options.launch, folder_, [this, on_report = std::move(on_report)](RuntimeReport heard) {
          attempt([&] { on_report(std::move(heard)); });
      }) {}

void WrappedProgram::wake_for_new_files_in(const Path& folder) {
    new_files_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (inotify_add_watch(new_files_.get(), folder.c_str(), IN_CREATE) >= 0)
        reading_new_files_ = loop_->on_readable(new_files_.get(), [this] { read_some(new_files_.get()); });
}

ExitStatus WrappedProgram::run(const std::function<void(bool)>& look) {
    const Signals signals(
        *loop_,
        {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGURG, SIGXCPU, SIGPWR},
        [this](Signals::Signal signal) { pass_on(signal); });
    launch_.start(own_process_group_ ? std::optional(cleanup_.group()) : std::nullopt);
    while (!launch_.try_wait()) {
        if (!goes_on_(*launch_.pid())) return kill_all();
        loop_->run_once();
        attempt([&] { look(false); });
    }
    attempt([&] { look(true); });
    return *launch_.try_wait();
}

ExitStatus WrappedProgram::kill_all() {
    launch_.kill_descendants();
    cleanup_.kill_group();
    launch_.kill_and_wait();
    kill_stray_pythons(folder_);
    return *launch_.try_wait();
}

void WrappedProgram::pass_on(Signals::Signal signal) {
    if (signal.from_terminal && !own_process_group_) return;
    if (signal.number == SIGTERM) attempt(last_look_);
    if (signalled_ && std::ranges::count(descendants_of(ProcessId{getpid()}), *signalled_) > 0) {
        kill(number(*signalled_), signal.number);
    } else {
        launch_.signal(signal.number);
    }
}

void WrappedProgram::attempt(const std::function<void()>& work) {
    try {
        work();
    } catch (const Error& failure) {
        for (const Finding& finding : failure.findings()) report_(as_warning(finding));
    } catch (const std::exception& problem) {
        if (!std::exchange(has_failed_, true))
            report_(warning("internal.error", problem.what(), "the program runs on; please report this"));
    }
}

}  // namespace pycudadbg::core
