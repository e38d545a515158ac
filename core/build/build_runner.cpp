#include "core/build/build_runner.hpp"

#include <fcntl.h>

#include <csignal>

namespace pycudadbg::core {

BuildRunner::BuildRunner(std::function<void()> clean_up, std::function<bool()> is_cancelled)
    : signals_(loop_, {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD},
               [this](Signals::Signal signal) { is_interrupted_ = is_interrupted_ || signal.number != SIGCHLD; }),
      cleanup_(loop_, {.clean_up = std::move(clean_up), .on_suspend_key = [] {}}),
      ticks_(loop_.every(std::chrono::milliseconds(50), [this, is_cancelled = std::move(is_cancelled)] {
          is_interrupted_ = is_cancelled() || is_interrupted_;
      })) {}

bool BuildRunner::wait_until(const std::function<bool()>& is_done) {
    while (!is_interrupted_ && !is_done()) loop_.run_once();
    return !is_interrupted_;
}

std::optional<ExitStatus> BuildRunner::run(const Command& command, const Descriptor& output,
                                           const std::function<void()>& on_tick) {
    const Descriptor nothing(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null"));
    Child child(command,
                {.streams = {{0, nothing.get()}, {1, output.get()}, {2, output.get()}}, .group = cleanup_.group()});
    const bool has_ended = wait_until([&] {
        on_tick();
        return child.try_wait().has_value();
    });
    on_tick();
    if (has_ended) return child.try_wait();

    // ninja gives each compiler a group of its own, so it must be left time to end them.
    killpg(number(cleanup_.group()), SIGINT);
    loop_.run_until([&] { return child.try_wait().has_value(); }, std::chrono::seconds(3));
    cleanup_.kill_group();
    return std::nullopt;
}

}  // namespace pycudadbg::core
