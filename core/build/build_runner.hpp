#pragma once

#include <functional>
#include <optional>

#include "core/process/child.hpp"
#include "core/process/cleanup_process.hpp"
#include "core/process/signals.hpp"

namespace pycudadbg::core {

// Runs a tree of processes away from the terminal. It ends with the launcher, or when that is interrupted.
class BuildRunner {
public:
    // `clean_up` is run in another process if the launcher is killed. `is_cancelled` is asked now and then.
    BuildRunner(std::function<void()> clean_up, std::function<bool()> is_cancelled);

    // Asks `is_done` now and then. False if it was interrupted first.
    bool wait_until(const std::function<bool()>& is_done);

    // Nothing if it was interrupted. `on_tick` is called now and then, and once more at the end.
    std::optional<ExitStatus> run(const Command& command, const Descriptor& output,
                                  const std::function<void()>& on_tick);

private:
    EventLoop loop_;
    bool is_interrupted_ = false;
    Signals signals_;
    CleanupProcess cleanup_;
    EventLoop::Watch ticks_;
};

}  // namespace pycudadbg::core
