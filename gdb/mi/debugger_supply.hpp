#pragma once

#include <memory>

#include "gdb/mi/debugger_process.hpp"

namespace pycudadbg::gdb {

// Where a process gets a debugger.
class DebuggerSource {
public:
    virtual ~DebuggerSource() = default;
    [[nodiscard]] virtual const core::DebuggerProgram& program() const = 0;
    // Unless the target is no process, it returns once that is stopped, or fails with the reason why it could not be
    // attached. `first_commands` are run before it attaches. `tracer` is the process's, and is set if it has none.
    virtual std::unique_ptr<MiClient> start_for(core::ProcessId target, const std::vector<std::string>& first_commands,
                                                std::shared_ptr<core::Tracer>& tracer) = 0;
    // Whether it failed to start when it was tried, though it told its version.
    [[nodiscard]] virtual bool is_doubtful() const { return false; }
    // One that runs the commands while the program runs on, and attaches when it is told to. It may be null.
    virtual std::unique_ptr<DebuggerProcess> start_ahead_for(core::ProcessId /*target*/,
                                                             const std::vector<std::string>& /*commands*/) {
        return nullptr;
    }
};

// Chooses a job's debugger, and starts one for each attachment.
class DebuggerSupply final : public DebuggerSource {
public:
    // Fails if PYCUDADBG_DEBUGGER_TIMEOUT is not valid.
    DebuggerSupply(core::EventLoop& loop, ExchangeLog& log, const core::CleanupProcess& cleanup,
                   core::PrivateFolder& folder, bool must_detach);

    // Fails with a finding if none starts.
    void choose(const std::string& choice, const core::Environment& program_environment,
                const core::FindingSink& report);

    [[nodiscard]] const core::DebuggerProgram& program() const override { return settings_.program; }
    std::unique_ptr<MiClient> start_for(core::ProcessId target, const std::vector<std::string>& first_commands,
                                        std::shared_ptr<core::Tracer>& tracer) override;
    [[nodiscard]] bool is_doubtful() const override { return is_doubtful_; }
    std::unique_ptr<DebuggerProcess> start_ahead_for(core::ProcessId target,
                                                     const std::vector<std::string>& commands) override;
    // For when there will be no attachment.
    void dismiss_spare() { spare_.reset(); }

private:
    core::Answer start_spare(const core::Path& path, const core::Environment& environment);

    core::EventLoop& loop_;
    ExchangeLog& log_;
    core::PrivateFolder& folder_;
    DebuggerSettings settings_;
    bool is_doubtful_ = false;
    std::unique_ptr<DebuggerProcess> spare_;  // The one that showed that it starts, which saves starting another.
};

}  // namespace pycudadbg::gdb
