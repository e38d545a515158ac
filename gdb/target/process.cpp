#include "gdb/target/process.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/process/proc.hpp"
#include "core/ptrace/freeze.hpp"
#include "core/stack/handoffs.hpp"

namespace pycudadbg::gdb {

Process::Process(const AttachmentContext& shared, DebuggerSource& debuggers, core::DebugTarget target,
                 ProcessLabel label, Listener listener)
    : listener_([this, listener = std::move(listener)](const Event& event) {
          if (std::holds_alternative<Stopped>(event)) {
              losses_since_stop_ = 0;
              has_started_ = true;
          }
          listener(event);
      }),
      debuggers_(debuggers),
      context_{shared.loop, shared.folder,   shared.debug_files,    shared.user_code,  shared.breakpoints,
               listener_,   shared.blocking, shared.records_blocks, shared.cubins,     shared.joining,
               shared.jit,  shared.replay,   shared.nans,           shared.invocation, label},
      parts_(context_, std::move(target)),
      executable_(core::link_target(core::proc_path(pid(), "exe"))) {}

// The link gains " (deleted)" if Python is installed again meanwhile.
bool Process::has_become_another_program() const {
    const core::Path now = core::link_target(core::proc_path(pid(), "exe"));
    return !now.empty() && !now.native().starts_with(executable_.native());
}

std::vector<ThreadSummary> Process::list_threads() const {
    std::vector<ThreadSummary> threads;
    for (const core::OsThreadId id : core::threads_of(pid()))
        threads.push_back({id, core::status_field(core::ProcessId{core::number(id)}, "Name")});
    if (is_stopped()) attachment_->give_python_names(threads);
    return threads;
}

// Its debugger runs the event loop as it ends, and callbacks must find no attachment by then.
void Process::drop_attachment() {
    std::exchange(attachment_, nullptr).reset();
    drain_gpu(false);
}

Reach Process::fullest_reach() const {
    return debuggers_.program().is_cuda && context_.may_use_gpu ? Reach::gpu : Reach::host;
}

void Process::start_following() {
    if (context_.replay != nullptr) parts_.kernels.follow_replay(*context_.replay);
    parts_.kernels.nan_stops().enable(context_.nans, context_.invocation, context_.label);
    if (context_.records_blocks) parts_.kernels.record_blocks();
    if (fullest_reach() == Reach::gpu) parts_.kernels.debug_kernels(context_.blocking == Blocking::by_interposer);
    for (const auto& library : parts_.libraries.loaded()) parts_.kernels.on_library_opened(*library);
}

void Process::follow(core::RuntimeReport start, bool stops_at_entry) {
    parts_.libraries.discover();
    start_following();
    const auto python = core::find_python_runtime(parts_.libraries, *parts_.target.memory());
    if (std::holds_alternative<core::PythonRuntime>(python)) parts_.agent.allow();
    parts_.agent.sync();
    // A program that only embeds Python may never start the agent.
    if (stops_at_entry && controls_python() && executable_.filename().native().starts_with("python")) {
        parts_.agent.set_step({{.goal = PythonStep::Goal::start, .enters = true}});
    } else if (stops_at_entry) {
        stop_due_ = {StopReason::entry};
        want(Reach::host);
    }
    // Without the audit library, only a debugger would learn of a breakpoint's code.
    if (label().is_first && !core::environment_of(pid()).has("LD_AUDIT")) want(Reach::host);
    if (label().is_first && debuggers_.is_doubtful()) want(Reach::host);  // So that it fails now, if it does.
    if (const auto* problem = std::get_if<core::Finding>(&python);
        problem != nullptr && label().is_first && state_ == State::free) {
        listener_(*problem);
        parts_.has_told_of_python = true;
    }
    on_report(std::move(start), true);
    has_started_ = !label().is_first || (state_ == State::free && !stops_at_entry);
}

void Process::follow_fork_of(const Process& parent, core::RuntimeReport fork, bool may_wait) {
    parent.parts_.patches.remove_from_fork(pid());
    parts_.libraries.inherit(parent.parts_.libraries);
    parts_.agent.inherit(parent.parts_.agent);
    // It has the descriptors, but CUDA does not survive a fork.
    context_.may_use_gpu = parent.context_.may_use_gpu && !core::uses_gpu(pid());
    has_started_ = true;
    start_following();
    on_report(std::move(fork), may_wait);
}

void Process::join(bool stays_stopped) {
    parts_.has_runtime = false;
    parts_.was_suspended = core::status_field(pid(), "State").starts_with('T');
    if (stays_stopped)
        stop_due_ = {StopReason::interrupt, {}, {}, fmt::format("attached to process {}", core::number(pid()))};
    want(Reach::gpu);
}

void Process::open_core(EvidencePointer evidence) {
    parts_.has_runtime = false;
    start_debugger(fullest_reach());
    state_ = State::attached;
    attachment_->open_core(std::move(evidence));
}

void Process::want(Reach reach) {
    wanted_ = std::max(wanted_, std::min(reach, fullest_reach()));
    if (state_ == State::free && wanted_ != Reach::none) state_ = State::attaching;
}

void Process::on_report(core::RuntimeReport report, bool may_wait) {
    if (report.is<protocol::CopyLoaded>() && !reviewing_) review();
    if (report.is<protocol::PlaceOffered, protocol::PlaceReserved>()) return on_place_report(report);
    if (parts_.kernels.take(report, may_wait)) return;
    if (!report.is<protocol::GpuFaulted>()) return route(std::move(report), may_wait);
    report.answer(protocol::Answer::proceed);  // cuda-gdb needs that thread as it attaches.
    // An expression that waits for the GPU would now wait for ever.
    if (reach() == Reach::host && attachment_->is_serving_user()) attachment_->interrupter().interrupt();
    if (reach() != Reach::gpu) want(Reach::gpu);
}

void Process::route(core::RuntimeReport report, bool may_wait) {
    const Reach needed = reach_needed_for(report);
    if (attachment() != nullptr && (needed <= reach() || !may_wait)) return attachment_->on_report(report);
    want(needed);
    // The GPU's driver loads libraries as cuda-gdb attaches.
    const bool is_loaders = needed == Reach::none && report.is<protocol::LibraryOpened, protocol::LibraryClosed>();
    if (state_ != State::free && may_wait && !is_loaders) return waiting_.push_back(std::move(report));
    answer_alone(report);
}

Reach Process::reach_needed_for(const core::RuntimeReport& report) {
    if (report.is<protocol::LaunchDue>()) return fullest_reach();
    const auto* opened = report.as<protocol::LibraryOpened>();
    const auto library = opened != nullptr ? parts_.libraries.add(report.library, opened->load_bias) : nullptr;
    if (library) parts_.kernels.on_library_opened(*library);
    if (attachment() != nullptr) return Reach::none;

    const auto* error = report.as<protocol::CudaError>();
    const bool needs_host = (library && holds_breakpoint(*library)) ||
                            (report.is<protocol::PythonStarted>() && holds_breakpoint()) ||
                            (report.is<protocol::Forked>() &&
                             (holds_breakpoint() || parts_.agent.has_unheard_breakpoints()) && !is_drivers_helper()) ||
                            (error != nullptr && is_stop(*error, context_.breakpoints.filters(), parts_)) ||
                            report.is<protocol::Crashed, protocol::SanitizerError, protocol::OperationsLogged>() ||
                            parts_.agent.would_stop_for(report);
    return needs_host ? Reach::host : Reach::none;
}

void Process::answer_alone(const core::RuntimeReport& report) {
    if (parts_.agent.would_stop_for(report)) return report.answer(yes_or_no(false));
    if (Agent::is_for_it(report)) return parts_.agent.on_report(report);
    if (const auto* closed = report.as<protocol::LibraryClosed>()) parts_.libraries.remove(closed->load_bias);
    report.answer(protocol::Answer::proceed);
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
    parts_.kernels.sync(is_stopped() ? attachment_->running_kernels() : std::map<int, core::KernelIdentity>{});
    if (is_stopped()) return attachment_->apply_breakpoints();
    parts_.agent.sync();
    if (attachment() != nullptr) return attachment_->interrupter().freeze();
    if (parts_.agent.has_unheard_breakpoints() || holds_breakpoint()) want(Reach::host);
}

// The user will want to see a kernel that is running.
void Process::interrupt() {
    cancel_compiler();
    if (attachment() == nullptr) {
        stop_due_ = {StopReason::interrupt, {}, {}, label().is_first ? "" : "attached"};
        want(core::uses_gpu(pid()) ? Reach::gpu : Reach::host);
    } else if (attachment_->is_serving_user()) {
        attachment_->interrupter().interrupt();
    } else if (is_attached_and(Attachment::State::running)) {
        if (core::uses_gpu(pid()) && reach() < fullest_reach()) want(Reach::gpu);
        attachment_->interrupter().interrupt();
    }
}

void Process::freeze() {
    if (is_attached_and(Attachment::State::running)) attachment_->interrupter().freeze();
    if (state_ == State::free && label().is_first) is_frozen_ = kill(core::number(pid()), SIGSTOP) == 0;
}

// Before it runs, as its thread may still have to get off a breakpoint.
void Process::resume() {
    if (wanted_ > reach()) take_gpu();
    if (is_stopped() && attachment_->yield_at_fault()) return give_up_gpu();
    if (is_stopped()) attachment_->resume();
}

bool Process::has_news() const {
    if (parts_.kernels.has_news() && !is_stopped()) return true;
    if (attachment() == nullptr) return state_ != State::free;
    return attachment_->has_news() || (is_change_due_ && !is_stopped());
}

}  // namespace pycudadbg::gdb
