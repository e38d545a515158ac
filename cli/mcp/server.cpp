#include "cli/mcp/server.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "cli/mcp/protocol.hpp"
#include "core/process/child.hpp"
#include "core/process/signals.hpp"

namespace pycudadbg::cli::mcp {
namespace {

constexpr std::size_t most_tool_calls = 32;
constexpr std::chrono::seconds progress_period{1};
// For a script that closes our input as soon as it has written its requests.
constexpr std::chrono::seconds time_after_end_of_input{1};

core::Descriptor scratch_file() {
    return core::Descriptor(core::checked(memfd_create("answer", MFD_CLOEXEC), "memfd"));
}

// A tool's command while it runs. Destroying it kills the command, which its job takes as a cancellation.
struct RunningCall {
    explicit RunningCall(ToolCall wanted) : call(std::move(wanted)) {
        static const core::Path program = core::resolved("/proc/self/exe");  // Once, as an upgrade changes the link.
        const core::Command command{program, call.invocation.arguments, core::Environment::current(),
                                    core::resolved(call.invocation.folder)};
        child.emplace(command,
                      core::Child::Setup{.streams = {{STDOUT_FILENO, output.get()}, {STDERR_FILENO, errors.get()}}});
    }

    [[nodiscard]] core::Json result(core::ExitStatus status) const {
        std::string text = core::read_range(output, 0, UINT64_MAX);
        if (text.empty() || !call.invocation.wants_json) text += core::read_range(errors, 0, UINT64_MAX);
        if (status.signal != 0) text += fmt::format("The tool {}.\n", core::describe(status));
        return call.result(text.empty() ? "Done.\n" : text,
                           status.signal != 0 || call.invocation.failing_statuses.contains(status.code));
    }

    ToolCall call;
    core::Descriptor output = scratch_file();
    core::Descriptor errors = scratch_file();
    std::optional<core::Child> child;
    core::EventLoop::Watch reporting;
};

class Server {
public:
    void run() {
        for (; reading_; answer_ended_calls()) loop_.run_once();
        loop_.run_until([this] { return answer_ended_calls(); }, time_after_end_of_input);
    }

private:
    void read() {
        const auto bytes = core::read_some(input_.get());
        for (const auto& line : lines_.feed(bytes.value_or("\n")))
            std::visit([this](auto action) { this->act(std::move(action)); }, session_.take(line));
        if (!bytes) reading_.reset();
    }

    static void act(std::monostate /*nothing*/) {}
    void act(const Reply& reply) { send(reply.message); }
    void act(const Cancellation& cancellation) {
        calls_.remove_if([&](const RunningCall& running) { return running.call.id == cancellation.id; });
    }

    void act(const ToolCall& call) {
        const auto refuse = [&](std::string_view why) { send(call.result(fmt::format("error: {}\n", why), true)); };
        if (calls_.size() == most_tool_calls) return refuse("too many calls are waiting [job.busy]");
        if (!core::is_folder(call.invocation.folder)) return refuse("`cwd` is not a folder [usage.invalid]");
        try {
            RunningCall& running = calls_.emplace_back(call);
            if (call.progress_token.is_null()) return;
            running.reporting = loop_.every(
                progress_period, [this, &running, seconds = 0]() mutable { send(running.call.progress(++seconds)); });
        } catch (const std::system_error& problem) {
            refuse(fmt::format("the tool cannot be started: {} [launch.failed]", problem.code().message()));
        }
    }

    // True if none is left. It cannot wait for SIGCHLD, as starting a child discards one that is pending.
    bool answer_ended_calls() {
        calls_.remove_if([this](RunningCall& running) {
            const auto status = running.child->try_wait();
            if (status) send(running.result(*status));
            return status.has_value();
        });
        return calls_.empty();
    }

    void send(const core::Json& message) {
        if (!core::write_all(output_.get(), core::json_line(message))) reading_.reset();
    }

    core::EventLoop loop_;
    core::Descriptor input_ = core::take_over(STDIN_FILENO);
    core::Descriptor output_ = core::take_over(STDOUT_FILENO);
    core::LineSplitter lines_{longest_message};
    Session session_{fmt::format("mcp-{}", getpid())};
    std::list<RunningCall> calls_;
    core::Signals signals_{loop_, {SIGCHLD}, [](core::Signals::Signal /*signal*/) {}};  // It only wakes the loop.
    core::EventLoop::Watch reading_ = loop_.on_readable(input_.get(), [this] { read(); });
};

}  // namespace

void serve() { Server().run(); }

}  // namespace pycudadbg::cli::mcp
