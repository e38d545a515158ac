#pragma once

#include <map>
#include <memory>

#include "core/cuda/call_log_reader.hpp"
#include "core/cuda/device_registry.hpp"
#include "core/jit/jit_notes.hpp"
#include "core/launch/invocation.hpp"
#include "core/numbers/options.hpp"
#include "gdb/api/breakpoints.hpp"
#include "gdb/api/events.hpp"

namespace pycudadbg::core {
class NanWatch;
}

namespace pycudadbg::gdb {

// The stops of one process for `--break-on-nan`.
class NanStops {
public:
    struct Parts {
        const Breakpoints& breakpoints;
        const core::UserCode& user_code;
        core::JitNotes& jit;
        const core::DeviceRegistry& registry;
        const Listener& listener;
    };

    explicit NanStops(const Parts& parts);
    NanStops(const NanStops&) = delete;
    NanStops& operator=(const NanStops&) = delete;
    ~NanStops();

    // As the process starts. It does nothing unless the filter is on. All three must outlive this.
    void enable(const core::NanOptions& options, const core::Invocation& invocation, const ProcessLabel& label);
    [[nodiscard]] bool is_enabled() const { return options_ != nullptr; }
    void watch(const core::CallLogReader& log);

    // For a KernelToCheck or an OperationsLogged. False if it is still to be answered, with a stop if that can be.
    bool take(const core::RuntimeReport& report);
    // For a report that was left so.
    StopCause take_stop(core::OsThreadId thread);

    // Tells of the operations that could not be checked.
    void conclude() const;

private:
    [[nodiscard]] std::vector<std::string> conditions_in(const std::string& kernel) const;

    Parts parts_;
    const core::NanOptions* options_ = nullptr;
    const core::Invocation* invocation_ = nullptr;
    const ProcessLabel* label_ = nullptr;
    const core::CallLogReader* log_ = nullptr;
    std::unique_ptr<core::NanWatch> watch_;
    std::map<core::OsThreadId, StopCause> due_;
};

}  // namespace pycudadbg::gdb
