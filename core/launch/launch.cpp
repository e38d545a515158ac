#include "core/launch/launch.hpp"

#include <csignal>

#include "core/build/project.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::core {

Launch::Launch(EventLoop& loop, LaunchOptions options, PrivateFolder& folder,
               std::function<void(RuntimeReport)> on_report)
    : options_(std::move(options)),
      folder_(folder),
      command_(command_for(options_.target, options_.python, options_.environment, options_.folder)),
      child_signals_(loop, {SIGCHLD}, [](Signals::Signal /*signal*/) {}),  // It only wakes the loop.
      runtime_(loop, folder, [this, on_report = std::move(on_report)](RuntimeReport report) {
          if (redirect_) redirect_->on_report(report);
          on_report(std::move(report));
      }) {
    if (options_.project.empty()) options_.project = project_to_build(options_.folder);
    require_folder(options_.project, "--project");
}

void Launch::use_debug_build(const BuildListener& listener) {
    const auto python = interpreter_of(options_.target, command_, options_.python);
    if (!python || options_.debug_build == DebugBuildUse::never) return;
    redirect_.emplace(BuildRequest{options_.project, *python, options_.environment, {}, options_.is_build_cancelled},
                      options_.debug_build == DebugBuildUse::build_first, folder_, listener);
    redirect_->inject_into(command_.environment);
}

void Launch::run_under(const Path& program, std::vector<std::string> arguments) {
    arguments.push_back(std::exchange(command_.program, program));
    command_.arguments.insert(command_.arguments.begin(), arguments.begin(), arguments.end());
}

void Launch::start(std::optional<ProcessId> group) {
    const Child::Setup setup{.streams = options_.streams, .group = group, .inherit_descriptors = true};
    try {
        child_.emplace(command_, setup);
    } catch (const std::system_error& problem) {
        throw FatalError(cannot_launch(command_, problem));
    }
}

void Launch::signal(int signal) const {
    if (child_) child_->signal(signal);
}

std::optional<ExitStatus> Launch::try_wait() {
    const auto status = child_ ? child_->try_wait() : std::nullopt;
    if (status && redirect_) redirect_->on_exit();
    return status;
}

void Launch::kill_descendants() {
    if (!child_ || child_->try_wait()) return;
    for (const ProcessId pid : descendants_of(child_->pid())) kill(number(pid), SIGKILL);
}

void Launch::kill_and_wait() {
    if (child_) child_->kill_and_wait();
}

}  // namespace pycudadbg::core
