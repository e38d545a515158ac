#pragma once

#include <memory>

#include "core/binary/core_file.hpp"

namespace pycudadbg::core {

// What one debugger looks at: a running process, or the core files that one has left.
class DebugTarget {
public:
    explicit DebugTarget(ProcessId pid) : live_pid_(pid) {}
    // Either may be missing.
    DebugTarget(std::shared_ptr<const CoreFile> host_core, Path gpu_core)
        : host_core_(std::move(host_core)), gpu_core_(std::move(gpu_core)) {}

    [[nodiscard]] bool is_alive() const { return live_pid_ != no_process; }

    // A dead process's id may be another's by now, so for that this is no_process.
    [[nodiscard]] ProcessId live_pid() const { return live_pid_; }
    [[nodiscard]] ProcessId shown_pid() const;

    [[nodiscard]] const CoreFile* host_core() const { return host_core_.get(); }
    [[nodiscard]] const Path& gpu_core() const { return gpu_core_; }

    // The host's, as it is now.
    [[nodiscard]] std::shared_ptr<const Memory> memory() const;

private:
    ProcessId live_pid_ = no_process;
    std::shared_ptr<const CoreFile> host_core_;
    Path gpu_core_;
};

}  // namespace pycudadbg::core
