#include "core/binary/debug_target.hpp"

namespace pycudadbg::core {

ProcessId DebugTarget::shown_pid() const {
    if (host_core_) return host_core_->pid();
    return is_alive() ? live_pid_ : ProcessId{};
}

std::shared_ptr<const Memory> DebugTarget::memory() const {
    if (host_core_) return host_core_;
    return std::make_shared<ProcessMemory>(live_pid_);
}

}  // namespace pycudadbg::core
