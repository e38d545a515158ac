// gdb/target/job.cpp has the code.
#pragma once

#include <any>
#include <memory>

#include "core/process/event_loop.hpp"
#include "gdb/api/errors.hpp"
#include "gdb/api/requests.hpp"

namespace pycudadbg::gdb {

struct JobParts;

// A stop that has been shown.
struct ShownStop {
    int number = 0;  // No other stop of the job has it.
    FrameId frame;
    std::optional<int> breakpoint{};
};

// A program and its debugging. Front ends make requests of it, and hear events from it. Of a launched program it
// follows every Python process.
class Job {
public:
    // It is stopped if the process in view is.
    enum class State { running, stopped, ended };

    // Checks that the program can be debugged, or throws core::Error. A launched one ends with the job.
    Job(core::EventLoop& loop, JobOptions options, Listener listener);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job();

    void start();
    // Handles what has happened, and does not wait for more: that is the event loop's part.
    State advance();
    [[nodiscard]] bool has_news() const;

    // Throws core::RequestError if it cannot be done.
    template <class Request>
    typename Request::Result ask(const Request& request) {
        return std::any_cast<typename Request::Result>(serve(request));
    }

    // With one view, that whose stop was shown last. Otherwise the first. It need not exist.
    [[nodiscard]] ProcessNumber process_in_view() const;
    // Nothing unless it is stopped.
    [[nodiscard]] std::optional<ShownStop> stop_of(ProcessNumber process) const;
    [[nodiscard]] bool controls_python(ProcessNumber process) const;
    [[nodiscard]] const Breakpoints& breakpoints() const;
    [[nodiscard]] bool is_attached() const;
    [[nodiscard]] bool is_launched() const;
    // Whether they leave as it is all that outlives a run: the project, whose code is whose, and the log.
    [[nodiscard]] bool can_restart_with(const JobOptions& options) const;
    // What was launched or attached to. Nothing before the start, and for a core file.
    [[nodiscard]] std::optional<core::ProcessId> program() const;
    [[nodiscard]] core::ProcessId process_group() const;
    // What relative paths are taken from.
    [[nodiscard]] core::Path folder() const;
    // The user's source files that end in `tail`, or all of them, as far as they are known.
    [[nodiscard]] std::vector<core::Path> sources(const core::Path& tail = {}) const;

    // The rest may be called from the event loop's callbacks, and so during a request.

    // Stops the process in view, or the expression that it is running.
    void interrupt();
    // If it is urgent, expressions are left without waiting for them to end, until the next advance() is over.
    void cancel_request(bool is_urgent);
    // Holds the first process, and every other that has a debugger, until the next advance().
    void freeze();
    void send_signal(int signal) const;

private:
    std::any serve(const request::Any& request);

    std::unique_ptr<JobParts> parts_;
};

}  // namespace pycudadbg::gdb
