#pragma once

#include <functional>
#include <optional>

#include "core/launch/module_redirect.hpp"
#include "core/launch/runtime_link.hpp"
#include "core/process/signals.hpp"
#include "core/python/target.hpp"

namespace pycudadbg::core {

enum class DebugBuildUse { never, if_current, build_first };

struct LaunchOptions {
    Target target;
    std::string python;
    Path folder;
    Environment environment;
    DebugBuildUse debug_build = DebugBuildUse::if_current;
    Path project;                  // Whose debug build; by default the project around `folder`.
    std::map<int, int> streams{};  // As in Child::Setup.
    std::function<bool()> is_build_cancelled = [] { return false; };  // As in BuildRequest.
};

// A program that we start, with parts of the runtime in it. It is killed when this goes.
class Launch {
public:
    // Checks that the program can be run, or throws FatalError.
    Launch(EventLoop& loop, LaunchOptions options, PrivateFolder& folder, std::function<void(RuntimeReport)> on_report);

    void inject(RuntimePart part) { runtime_.inject(part, command_.environment); }

    // The command becomes the last arguments of this one.
    void run_under(const Path& program, std::vector<std::string> arguments);

    // May take as long as a build does.
    void use_debug_build(const BuildListener& listener);

    // Nothing if debug builds are not to be used. See ModuleRedirect.
    std::optional<RunTimeBuild> prepare_run_time_build() {
        return redirect_ ? std::optional(redirect_->prepare_run_time_build(command_.environment)) : std::nullopt;
    }

    Environment& environment() { return command_.environment; }
    [[nodiscard]] const Path& program() const { return command_.program; }

    // Without a group, it shares ours.
    void start(std::optional<ProcessId> group);

    [[nodiscard]] std::optional<ProcessId> pid() const { return child_ ? std::optional(child_->pid()) : std::nullopt; }
    void signal(int signal) const;
    std::optional<ExitStatus> try_wait();
    void kill_descendants();
    void kill_and_wait();

private:
    LaunchOptions options_;
    PrivateFolder& folder_;
    Command command_;
    Signals child_signals_;
    RuntimeLink runtime_;
    std::optional<ModuleRedirect> redirect_;
    std::optional<Child> child_;
};

}  // namespace pycudadbg::core
