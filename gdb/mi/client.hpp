#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/doctor/debuggers.hpp"
#include "core/process/child.hpp"
#include "core/process/cleanup_process.hpp"
#include "core/process/event_loop.hpp"
#include "core/ptrace/tracer.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"
#include "gdb/mi/exchange_log.hpp"
#include "gdb/mi/syntax.hpp"
#include "gdb/mi/watchdog.hpp"

namespace pycudadbg::gdb {

struct DebuggerSettings {
    core::DebuggerProgram program;
    std::chrono::seconds patience{};
    bool must_detach = false;                       // The process is not ours, and must outlive us.
    const core::CleanupProcess* cleanup = nullptr;  // It ends a debugger that has outlived us and does not go.
};

// The debugger has died or hung. That ends the request, and its process then gets another.
struct DebuggerLost : core::RequestError {
    using RequestError::RequestError;
};

struct Reply {
    MiValue results;
    std::string output;  // What it printed.
    std::vector<MiRecord> notifications;
    std::optional<std::string> error;
};

// One gdb or cuda-gdb, attached to one process or reading its core files. It takes a command at a time, and runs the
// event loop until that is answered. If the debugger dies or hangs, whatever is called next throws DebuggerLost.
class MiClient {
public:
    // Unless the target is no process, it attaches to that, after `first_commands`.
    MiClient(core::EventLoop& loop, const DebuggerSettings& settings, core::ProcessId target, ExchangeLog& log,
             const std::vector<std::string>& first_commands, std::shared_ptr<core::Tracer> tracer);
    MiClient(const MiClient&) = delete;
    MiClient& operator=(const MiClient&) = delete;
    ~MiClient();

    // For one that has no target yet. cuda-gdb crashes on this, even with no GPU.
    void attach(core::ProcessId target);

    [[nodiscard]] const core::DebuggerProgram& program() const { return settings_.program; }
    [[nodiscard]] core::ProcessId pid() const { return child_.pid(); }

    [[nodiscard]] const std::shared_ptr<core::Tracer>& tracer() const { return tracer_; }

    // The end of its complaints as it attached.
    [[nodiscard]] const std::string& words_at_attach() const { return words_at_attach_; }

    // An error reply is thrown as core::RequestError.
    Reply execute(std::string_view command);
    Reply try_execute(std::string_view command);
    Reply console(std::string_view command);
    Reply try_console(std::string_view command);

    // A console command from the user, which may run for as long as it likes.
    Reply console_for_user(std::string_view command);
    Reply try_console_for_user(std::string_view command);

    // The value as text, or nothing if there is an error.
    std::optional<std::string> evaluate(std::string_view expression);

    // Nothing, too, if the value is not such an integer.
    template <class Integer>
    std::optional<Integer> evaluate_as(std::string_view expression) {
        return core::parse_number<Integer>(evaluate(expression).value_or(""));
    }

    // Breakpoints of our own. With a thread, others pass.
    int insert_breakpoint(core::Address address, std::optional<ThreadNumber> thread = std::nullopt);
    void delete_breakpoint(int number);  // It may be gone, with its thread or its variable.
    std::vector<core::Address> breakpoint_addresses();

    // Executes a command that lets the program run. But if a stop was deferred, that comes instead.
    void resume(std::string_view command = "-exec-continue");

    // For a stop that came while another was being shown. Its thread must not run until it has been taken.
    void defer(MiRecord stop) { deferred_stop_ = std::move(stop); }
    [[nodiscard]] bool has_deferred_stop() const { return deferred_stop_.has_value(); }
    std::optional<MiRecord> take_deferred_stop() { return std::exchange(deferred_stop_, std::nullopt); }

    // True from a command that resumes the program until its stop has been taken with next_record().
    [[nodiscard]] bool is_running() const { return is_running_; }

    // What came unasked: stops, and notifications and warnings while the program ran.
    std::optional<MiRecord> next_record();
    void put_back(MiRecord stop);
    [[nodiscard]] bool has_news() const { return !unasked_.empty() || is_lost(); }

    // Whether it has died or hung.
    [[nodiscard]] bool is_lost() const { return !reading_ || is_hung_; }

    // These may be called from the event loop's callbacks.
    [[nodiscard]] bool is_serving_user() const { return reply_ && awaited_ == Watchdog::Awaited::program; }
    void cancel_command() const;
    void expect_stop(bool is_due) { is_stop_due_ = is_due; }

private:
    void note_attach();
    void await_attach();
    Reply exchange(std::string_view command, Watchdog::Awaited awaited);
    void read_output();
    void take(MiRecord record);
    void watch_for_hang();
    void require_alive();

    core::EventLoop& loop_;
    const DebuggerSettings& settings_;
    ExchangeLog& log_;
    core::ProcessId target_;
    std::shared_ptr<core::Tracer> tracer_;
    core::Pipe commands_;
    core::Pipe output_;
    core::Child child_;
    core::AtExit adoption_;
    MiParser parser_;
    Watchdog watchdog_;

    std::optional<Reply> reply_;  // Being collected.
    std::optional<Reply> answer_;
    std::deque<MiRecord> unasked_;
    std::optional<MiRecord> deferred_stop_;
    std::string last_words_;
    std::string words_at_attach_;
    Watchdog::Awaited awaited_ = Watchdog::Awaited::nothing;
    bool is_running_ = false;
    bool is_stop_due_ = false;
    bool is_hung_ = false;

    core::EventLoop::Watch reading_;
    core::EventLoop::Watch ticking_;
};

// A request that cannot be met as the program stands.
core::RequestError refusal(std::string cause, std::string remedy = {});

}  // namespace pycudadbg::gdb
