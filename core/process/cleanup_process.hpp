#pragma once

#include <functional>

#include "core/process/event_loop.hpp"
#include "core/util/files.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

// A small forked process that outlives the launcher, to clean up if that is killed. It leads the
// process group that the program joins, so it also hears what the terminal sends to that group,
// even if the program blocks it.
class CleanupProcess {
public:
    struct Duties {
        // Run in the cleanup process, on its copy of our memory, if the launcher dies.
        std::function<void()> clean_up;
        int descriptor_for_clean_up = -1;  // The cleanup process closes all others.
        // Run there before the adopted processes are killed.
        std::function<void()> first = [] {};
        // Run there for each that was adopted with a scratch folder, once it has died.
        std::function<void(ProcessId, const Path&)> tidy_after{};
        // Run here when the group gets SIGTSTP.
        std::function<void()> on_suspend_key;
    };

    CleanupProcess(EventLoop& loop, Duties duties);
    CleanupProcess(const CleanupProcess&) = delete;
    CleanupProcess& operator=(const CleanupProcess&) = delete;
    ~CleanupProcess();

    [[nodiscard]] ProcessId group() const { return pid_; }

    // A process that is not in the group, or may have left it, ends with the launcher until released.
    // What it leaves in its `scratch` folder is for Duties::tidy_after.
    void adopt(ProcessId pid, const Path& scratch = {}) const;
    void release(ProcessId pid) const;

    // Ends every process in the group, the cleanup process too.
    void kill_group() const;

private:
    ProcessId pid_{};
    Descriptor line_;
    EventLoop::Watch watch_;
};

}  // namespace pycudadbg::core
