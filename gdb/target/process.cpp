#include "gdb/target/process.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/ptrace/freeze.hpp"
#include "core/stack/handoffs.hpp"

namespace pycudadbg::gdb {

namespace {

// Otherwise a debugger that always dies as it attaches would hold the program for ever.
constexpr int most_losses_in_a_row = 3;
// And one that always dies just after it has taken over would be replaced for ever.
constexpr int most_losses_between_stops = 20;

}  // namespace

Process::Process(const AttachmentContext& shared, DebuggerSource& debuggers, core::DebugTarget target,
                 ProcessLabel label, Listener listener)
    : listener_([this, listener = std::move(listener)](const Event& event) {
          if (std::holds_alternative<Stopped>(event)) losses_since_stop_ = 0;
          listener(event);
      }),
      debuggers_(debuggers),
      context_{shared.loop,        shared.folder, shared.debug_files, shared.user_code,
               shared.breakpoints, listener_,     shared.blocking,    label},
      parts_(context_, std::move(target)) {}

std::vector<ThreadSummary> Process::list_threads() const {
    std::vector<ThreadSummary> threads;
    if (!attachment_) return threads;
    for (const core::OsThreadId id : core::threads_of(pid()))
        threads.push_back({id, core::status_field(core::ProcessId{core::number(id)}, "Name")});
    if (is_stopped()) attachment_->give_python_names(threads);
    return threads;
}

// Its debugger runs the event loop as it ends, and callbacks must find no attachment by then.
void Process::drop_attachment() { std::exchange(attachment_, nullptr).reset(); }

void Process::follow(core::RuntimeReport start, bool stops_at_entry) {
    parts_.libraries.discover();
    if (std::holds_alternative<core::PythonRuntime>(
            core::find_python_runtime(parts_.libraries, *parts_.target.memory())))
        parts_.agent.allow();
    parts_.agent.sync();
    if (label().is_first) want_debugger();
    on_report(std::move(start), true);
    if (!stops_at_entry) return;
    // A program that only embeds Python may never start the agent.
    if (controls_python() &&
        core::link_target(core::proc_path(pid(), "exe")).filename().native().starts_with("python")) {
        parts_.agent.set_step({{.goal = PythonStep::Goal::start, .enters = true}});
    } else {
        stop_due_ = {StopReason::entry};
    }
}

void Process::follow_fork_of(const Process& parent, core::RuntimeReport fork, bool may_wait) {
    parent.parts_.patches.remove_from_fork(pid());
    parts_.libraries.inherit(parent.parts_.libraries);
    parts_.agent.inherit(parent.parts_.agent);
    // It has the descriptors, but CUDA does not survive a fork.
    context_.may_use_gpu = parent.context_.may_use_gpu && !core::uses_gpu(pid());
    on_report(std::move(fork), may_wait);
}

void Process::join(bool stays_stopped) {
    parts_.has_runtime = false;
    if (stays_stopped)
        stop_due_ = {StopReason::interrupt, {}, {}, fmt::format("attached to process {}", core::number(pid()))};
    want_debugger();
}

void Process::open_core(LaunchRecord record) {
    start_debugger();
    attachment_->open_core(std::move(record));
}

void Process::on_report(core::RuntimeReport report, bool may_wait) {
    if (state_ == State::attached && attachment_) return attachment_->on_report(report);
    if (needs_debugger_for(report)) want_debugger();
    if (state_ != State::free && may_wait) return waiting_.push_back(std::move(report));
    answer_alone(report);
}

void Process::want_debugger() {
    if (state_ == State::free) state_ = State::attaching;
}

bool Process::needs_debugger_for(const core::RuntimeReport& report) {
    if (report.is<protocol::PythonStarted>()) return holds_breakpoint();
    if (report.is<protocol::Forked>())
        return (holds_breakpoint() || parts_.agent.has_unheard_breakpoints()) && !is_drivers_helper();
    if (const auto* opened = report.as<protocol::LibraryOpened>()) {
        const auto library = parts_.libraries.add(report.library, opened->load_bias);
        return library && holds_breakpoint(*library);
    }
    // A GPU fault raises no signal.
    if (report.is<protocol::CallLogOffered>())
        return (debuggers_.program().is_cuda && context_.may_use_gpu) || context_.breakpoints.filters().cuda_errors;
    return report.is<protocol::Crashed, protocol::SanitizerError>() || parts_.agent.would_stop_for(report);
}

void Process::answer_alone(const core::RuntimeReport& report) {
    if (parts_.agent.would_stop_for(report)) return report.answer(yes_or_no(false));
    if (Agent::is_for_it(report)) return parts_.agent.on_report(report);
    if (const auto* closed = report.as<protocol::LibraryClosed>()) parts_.libraries.remove(closed->load_bias);
    if (!report.is<protocol::CallLogOffered>()) report.answer(protocol::Answer::proceed);
}

bool Process::holds_breakpoint(const core::Library& library) const {
    return std::ranges::any_of(context_.breakpoints.all(), [&](const auto& entry) {
        return entry.second.enabled && may_hold(library, entry.second.location, context_.user_code);
    });
}

bool Process::holds_breakpoint() const {
    return std::ranges::any_of(parts_.libraries.loaded(),
                               [&](const auto& library) { return holds_breakpoint(*library); });
}

bool Process::is_drivers_helper() const {
    if (std::ranges::none_of(parts_.libraries.loaded(), &core::Library::is_gpu_driver)) return false;
    core::MachineStack machine;
    try {
        core::while_frozen(pid(), [&](const std::vector<core::FrozenThread>& threads) {
            if (threads.size() == 1 && threads.front().registers)
                machine = core::unwind(processor::registers_in(*threads.front().registers), *parts_.target.memory(),
                                       parts_.libraries);
        });
    } catch (const core::Error&) {
        return false;  // The debugger will say why it cannot be traced.
    }
    return core::is_in_drivers_fork(machine);
}

void Process::apply_breakpoints() {
    if (is_stopped()) return attachment_->apply_breakpoints();
    if (attachment_) return attachment_->interrupter().freeze();
    parts_.agent.sync();
    if (parts_.agent.has_unheard_breakpoints() || holds_breakpoint()) want_debugger();
}

void Process::interrupt() {
    if (!attachment_) {
        stop_due_ = {StopReason::interrupt, {}, {}, "attached"};
        want_debugger();
    } else if (attachment_->state() == Attachment::State::running || attachment_->is_serving_user()) {
        attachment_->interrupter().interrupt();
    }
}

void Process::advance() {
    try {
        if (state_ == State::attaching || state_ == State::lost) attach();
        if (attachment_) attachment_->advance();
    } catch (const DebuggerLost& loss) {
        on_debugger_lost(loss);
    } catch (const core::Error& refusal) {
        if (losses_in_a_row_ == 0) throw;
        on_debugger_lost(refusal);
    } catch (const std::system_error& problem) {
        if (losses_in_a_row_ == 0) throw;
        on_debugger_lost(core::Error(core::error("debugger.will-not-start",
                                                 fmt::format("the debugger will not start: {}", problem.what()), "")));
    }
}

void Process::start_debugger() {
    const bool may_have_gpu = debuggers_.program().is_cuda && context_.may_use_gpu;
    const auto driver =
        (may_have_gpu ? driver_in_use(pid(), parts_.libraries, context_.folder) : std::nullopt).value_or(DriverInUse{});
    attachment_ = std::make_unique<Attachment>(
        context_, parts_, debuggers_.start_for(pid(), driver.first_commands, tracer_), driver.library);
    state_ = State::attached;
}

void Process::attach() {
    // In a fork that has become another program, our runtime's addresses mean nothing.
    if (state_ == State::attaching && parts_.has_runtime && waiting_.empty() && !core::is_python(pid())) {
        state_ = State::free;
        return;
    }
    start_debugger();
    attachment_->take_over(waiting_, stop_due_);
    stop_due_.reset();
    losses_in_a_row_ = 0;
    has_had_debugger_ = true;
}

void Process::on_debugger_lost(const core::Error& loss) {
    if (!parts_.target.is_alive()) throw core::FatalError(loss.findings());
    state_ = State::lost;
    if (attachment_) {
        if (attachment_->interrupter().is_stop_wanted()) stop_due_ = {StopReason::interrupt};
        attachment_->abandon();
        drop_attachment();
    }
    unseen_stop.reset();
    const bool has_died = core::has_died(pid());
    ++losses_in_a_row_;
    ++losses_since_stop_;
    const bool tries_again =
        losses_in_a_row_ < most_losses_in_a_row && losses_since_stop_ < most_losses_between_stops && !has_died;
    // Nothing is lost while the program has yet to start, or by leaving one that is not ours.
    const bool has_started = has_had_debugger_ || !label().is_first;
    if (!tries_again && !(has_started && parts_.has_runtime)) throw core::FatalError(loss.findings());
    if (has_started && !has_died) {
        core::Finding news = core::as_warning(loss.finding());
        news.cause += tries_again ? ". The program runs on, and another is started"
                                  : ". The program runs on with no debugger, and may pass its breakpoints";
        listener_(news);
    }
    if (!tries_again) run_without_debugger();
    listener_(Resuming{.has_lost_debugger = true});
}

void Process::run_without_debugger() {
    state_ = State::free;
    stop_due_.reset();
    parts_.agent.forget_stops();
    tracer_.reset();
    for (const core::RuntimeReport& report : std::exchange(waiting_, {})) answer_alone(report);
}

}  // namespace pycudadbg::gdb
