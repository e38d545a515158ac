#pragma once

#include <csignal>

#include "core/process/child.hpp"
#include "core/process/cleanup_process.hpp"
#include "core/process/event_loop.hpp"
#include "core/ptrace/tracer.hpp"
#include "core/util/at_exit.hpp"
#include "gdb/mi/client.hpp"
#include "gdb/mi/exchange_log.hpp"

namespace pycudadbg::gdb {

struct DebuggerSettings {
    core::DebuggerProgram program;
    std::chrono::seconds patience{};
    bool must_detach = false;                       // The process is not ours, and must outlive us.
    const core::CleanupProcess* cleanup = nullptr;  // It ends a debugger that has outlived us and does not go.
};

// A gdb or cuda-gdb that we start, attached to one process or reading its core files. Waiting for it runs the event
// loop.
class DebuggerProcess final : public MiClient {
public:
    // Unless the target is no process, it attaches to that, after `first_commands`. With `waits`, only once it is told
    // to.
    DebuggerProcess(core::EventLoop& loop, const DebuggerSettings& settings, core::ProcessId target, ExchangeLog& log,
                    const std::vector<std::string>& first_commands, std::shared_ptr<core::Tracer> tracer,
                    bool waits = false);
    ~DebuggerProcess() override;

    // For one that waits: whether it has got through its first commands, and the word to attach.
    [[nodiscard]] bool is_ready() const { return is_ready_; }
    void attach_now();

    // For one that has no target yet. cuda-gdb crashes on this, even with no GPU.
    void attach(core::ProcessId target);
    [[nodiscard]] const std::shared_ptr<core::Tracer>& tracer() const { return tracer_; }

    [[nodiscard]] const core::DebuggerProgram& program() const override { return settings_.program; }
    [[nodiscard]] core::ProcessId pid() const override { return child_.pid(); }
    [[nodiscard]] bool is_lost() const override { return !reading_ || is_hung_; }
    void cancel_command() const override { child_.signal(SIGINT); }

private:
    void send(std::string_view command) override;
    void wait() override { loop_.run_once(); }
    void require_alive() override;

    void note_attach();
    void require_attached();
    void read_output();
    void watch_for_hang();

    core::EventLoop& loop_;
    const DebuggerSettings& settings_;
    ExchangeLog& log_;
    core::ProcessId target_;
    std::shared_ptr<core::Tracer> tracer_;
    core::Pipe commands_;
    core::Pipe output_;
    core::Child child_;
    core::AtExit adoption_;
    Watchdog watchdog_;
    bool is_waiting_;
    bool is_ready_ = false;
    bool is_hung_ = false;
    core::EventLoop::Watch reading_;
    core::EventLoop::Watch ticking_;
};

}  // namespace pycudadbg::gdb
