// The stop that `attach` begins with. At a Python line much more can be done than in the interpreter's own code, so a
// program that is running Python is given a moment to load the agent and come to one.
#include <algorithm>

#include "core/process/proc.hpp"
#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::chrono::milliseconds time_to_reach_python{100};
constexpr std::chrono::milliseconds time_to_start_agent{2000};

}  // namespace

// Nothing if the program is better shown where it is.
std::optional<ThreadNumber> Attachment::thread_to_stop_in_python() {
    const View& view = selection_.view();
    const auto is_users_native = [](const core::Frame& frame) {
        return frame.user && frame.language != core::Language::python;
    };
    const bool is_worth_it = process_.agent.is_awaited() && !view.gpu &&
                             std::ranges::any_of(view.stack.frames, core::is_running_python) &&
                             std::ranges::none_of(view.stack.frames, is_users_native);
    return is_worth_it && !process_.was_suspended ? std::optional(view.thread) : std::nullopt;
}

void Attachment::stop_on_arrival(std::string detail) {
    StopCause here = signal_plan_.interruption(std::nullopt, detail);
    const auto thread = thread_to_stop_in_python();
    if (!thread) return announce(std::move(here));

    using Clock = std::chrono::steady_clock;
    arrival_ = std::move(detail);
    process_.agent.set_step({{PythonStep::Goal::anywhere, true, *thread, threads_.pthread(*thread)}});
    set_off({});
    // The debugger can take seconds over a new library. That time is not the program's.
    Clock::duration run_time{};
    auto allowed = Clock::duration(time_to_reach_python);
    while (state_ == State::running) {
        const auto start = Clock::now();
        context_.loop.run_until([this] { return has_news(); }, std::chrono::milliseconds(5));
        if (has_news() || !core::is_held_by_debugger(pid())) run_time += Clock::now() - start;
        advance();
        if (agent_loader_.is_under_way() && run_time < time_to_start_agent) allowed = run_time + time_to_reach_python;
        if (state_ == State::running && run_time > allowed && !interrupter_.is_stop_wanted()) interrupter_.interrupt();
    }
}

}  // namespace pycudadbg::gdb
