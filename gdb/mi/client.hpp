#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/doctor/debuggers.hpp"
#include "core/util/text.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/api/ids.hpp"
#include "gdb/mi/stop.hpp"
#include "gdb/mi/syntax.hpp"
#include "gdb/mi/watchdog.hpp"

namespace pycudadbg::gdb {

// The debugger has died or hung. That ends the request, and its process then gets another.
struct DebuggerLost : core::RequestError {
    using RequestError::RequestError;
};

// A cuda-gdb that has only the host was asked for something on the GPU. Whatever asked is done again under one that
// has.
struct GpuNeeded : std::exception {
    explicit GpuNeeded(core::ProcessId process) : target(process) {}
    core::ProcessId target;
};

struct Reply {
    MiValue results;
    std::string output;  // What it printed.
    std::vector<MiRecord> notifications;
    std::optional<std::string> error;
};

// One MI command that runs a command of the debugger's prompt.
std::string in_console(std::string_view command);

// Our side of the talk with one gdb or cuda-gdb: a command at a time, each waited for. If the debugger dies or hangs,
// whatever is called next throws DebuggerLost. DebuggerProcess carries the talk, and in tests a recording does.
class MiClient {
public:
    MiClient() = default;
    MiClient(const MiClient&) = delete;
    MiClient& operator=(const MiClient&) = delete;
    virtual ~MiClient() = default;

    [[nodiscard]] virtual const core::DebuggerProgram& program() const = 0;
    [[nodiscard]] virtual core::ProcessId pid() const = 0;
    // The end of its complaints as it attached.
    [[nodiscard]] const std::string& words_at_attach() const { return words_at_attach_; }

    // Whether it is a cuda-gdb that is to have the GPU, which makes every launch many times dearer.
    [[nodiscard]] bool has_gpu() const { return program().is_cuda && !kept_from_gpu_of_; }
    void keep_from_gpu(std::optional<core::ProcessId> target) { kept_from_gpu_of_ = target; }
    // Before anything that it can do only with the GPU. Throws GpuNeeded.
    void use_gpu();
    [[nodiscard]] std::uint64_t count_gpu_uses() const { return gpu_uses_; }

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

    // Gives its description.
    MiValue insert_breakpoint(std::string_view arguments);
    // Breakpoints of our own. With a thread, others pass.
    int insert_breakpoint(core::Address address, std::optional<ThreadNumber> thread = std::nullopt);
    int last_breakpoint() { return evaluate_as<int>("$bpnum").value_or(0); }
    void delete_breakpoint(int number);  // It may be gone, with its thread or its variable.
    std::vector<core::Address> breakpoint_addresses();

    // For a stop that came while another was being shown. Its thread must not run until it has been taken.
    void defer(Stop stop) { deferred_stop_ = std::move(stop); }
    [[nodiscard]] bool has_deferred_stop() const { return deferred_stop_.has_value(); }
    std::optional<Stop> take_deferred_stop() { return std::exchange(deferred_stop_, std::nullopt); }

    // True from a command that resumes the program until its stop has been taken with next_news().
    [[nodiscard]] bool is_running() const { return is_running_; }
    // What came unasked: a stop, or a warning while the program ran.
    using News = std::variant<Stop, std::string>;
    std::optional<News> next_news();
    void put_back(Stop stop);
    // The descriptions of breakpoints that it has changed by itself, oldest first.
    std::vector<MiValue> take_modified_breakpoints() { return std::exchange(modified_breakpoints_, {}); }
    [[nodiscard]] bool has_news() const { return !news_.empty() || !modified_breakpoints_.empty() || is_lost(); }
    // Whether it has died or hung.
    [[nodiscard]] virtual bool is_lost() const = 0;

    // These may be called from the event loop's callbacks.
    [[nodiscard]] bool is_serving_user() const { return reply_ && awaited_ == Watchdog::Awaited::program; }
    virtual void cancel_command() const = 0;
    void expect_stop(bool is_due) { is_stop_due_ = is_due; }

protected:
    virtual void send(std::string_view command) = 0;
    // Returns when anything has happened, having given receive() what the debugger has said.
    virtual void wait() = 0;
    virtual void require_alive() = 0;

    void receive(std::string_view bytes);
    // False if it has no thread. It reads no command until it has attached, or failed to. A GPU fault that it finds
    // then is its next news.
    bool await_attach();
    [[nodiscard]] bool is_answering() const { return reply_.has_value(); }
    [[nodiscard]] Watchdog::Awaited awaited() const;
    std::string& last_words() { return last_words_; }

private:
    Reply exchange(std::string_view command, Watchdog::Awaited awaited);
    void take(MiRecord record);
    void take_stop(Stop stop);
    void take_unasked(MiRecord record);
    void take_result(MiRecord record);

    MiParser parser_;
    std::optional<Reply> reply_;  // Being collected.
    std::optional<Reply> answer_;
    std::deque<News> news_;
    std::vector<MiValue> modified_breakpoints_;
    std::optional<Stop> deferred_stop_;
    std::string last_words_;
    std::string words_at_attach_;
    Watchdog::Awaited awaited_ = Watchdog::Awaited::nothing;
    std::optional<core::ProcessId> kept_from_gpu_of_;
    std::uint64_t gpu_uses_ = 0;
    bool is_running_ = false;
    bool is_stop_due_ = false;
};

}  // namespace pycudadbg::gdb
