#include "gdb/target/process.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/ptrace/freeze.hpp"
#include "core/stack/handoffs.hpp"

namespace pycudadbg::gdb {

using protocol::Topic;

std::string describe(const ProcessLabel& label, core::ProcessId pid) {
    if (label.is_first && !label.rank) return {};
    return fmt::format("process {} ({}pid {})", label.number, label.rank ? fmt::format("rank {}, ", *label.rank) : "",
                       core::number(pid));
}

Process::Process(const AttachmentContext& shared, core::DebugTarget target, ProcessLabel label, Listener listener)
    : listener_(std::move(listener)),
      context_{shared.loop,      shared.debuggers,   shared.cleanup, shared.folder,   shared.debug_files,
               shared.user_code, shared.breakpoints, listener_,      shared.blocking, label},
      target_(std::move(target)),
      libraries_(pid(), shared.debug_files),
      agent_(pid(), shared.breakpoints, shared.user_code, libraries_, listener_) {}

Attachment& Process::attach() {
    is_debugger_due_ = true;  // What it reports meanwhile must wait.
    attachment_ = std::make_unique<Attachment>(context_, target_, libraries_, agent_);
    is_debugger_due_ = false;
    return *attachment_;
}

// Its debugger runs the event loop as it ends, and callbacks must find no attachment by then.
void Process::drop_attachment() { std::exchange(attachment_, nullptr).reset(); }

void Process::follow(core::RuntimeReport start) {
    libraries_.discover();
    if (std::holds_alternative<core::PythonRuntime>(core::find_python_runtime(libraries_, *target_.memory())))
        agent_.allow();
    agent_.sync();
    on_report(std::move(start), true);
}

void Process::follow_fork_of(const Process& parent, core::RuntimeReport fork, bool may_wait) {
    if (parent.attachment_) parent.attachment_->on_fork(pid());
    libraries_.inherit(parent.libraries_);
    agent_.inherit(parent.agent_);
    // It has the descriptors, but CUDA does not survive a fork.
    context_.may_use_gpu = parent.context_.may_use_gpu && !core::uses_gpu(pid());
    on_report(std::move(fork), may_wait);
}

void Process::on_report(core::RuntimeReport report, bool may_wait) {
    if (attachment_) return attachment_->on_report(report);
    is_debugger_due_ = needs_debugger_for(report) || is_debugger_due_;
    if (is_debugger_due_ && may_wait) return waiting_.push_back(std::move(report));
    answer_alone(report);
}

bool Process::needs_debugger_for(const core::RuntimeReport& report) {
    switch (report.topic) {
        case Topic::python_started: return holds_breakpoint();
        case Topic::forked: return (holds_breakpoint() || agent_.has_unheard_breakpoints()) && !is_drivers_helper();
        case Topic::library_opened: {
            const auto library = libraries_.add(report.library, report.address);
            return library && holds_breakpoint(*library);
        }
        case Topic::agent_asks: return agent_.would_stop_for(report);
        case Topic::crashed:
        case Topic::sanitizer_error: return true;
        // A GPU fault raises no signal.
        case Topic::call_log_offered:
            return (context_.debuggers.program().is_cuda && context_.may_use_gpu) ||
                   context_.breakpoints.filters().cuda_errors;
        default: return false;
    }
}

void Process::answer_alone(const core::RuntimeReport& report) {
    if (report.topic == Topic::agent_asks && agent_.would_stop_for(report)) return report.answer({"0"});
    if (report.topic == Topic::agent_offered || report.topic == Topic::agent_asks) return agent_.on_report(report);
    if (report.topic == Topic::library_closed) libraries_.remove(report.address);
    if (report.topic != Topic::call_log_offered) report.answer(protocol::Answer::proceed);
}

bool Process::holds_breakpoint(const core::Library& library) const {
    return std::ranges::any_of(context_.breakpoints.all(), [&](const auto& entry) {
        return entry.second.enabled && may_hold(library, entry.second.location, context_.user_code);
    });
}

bool Process::holds_breakpoint() const {
    return std::ranges::any_of(libraries_.loaded(), [&](const auto& library) { return holds_breakpoint(*library); });
}

bool Process::is_drivers_helper() const {
    if (std::ranges::none_of(libraries_.loaded(), &core::Library::is_gpu_driver)) return false;
    core::MachineStack machine;
    try {
        core::while_frozen(pid(), [&](const std::vector<core::FrozenThread>& threads) {
            if (threads.size() == 1 && threads.front().registers)
                machine =
                    core::unwind(processor::registers_in(*threads.front().registers), *target_.memory(), libraries_);
        });
    } catch (const core::Error&) {
        return false;  // The debugger will say why it cannot be traced.
    }
    return core::is_in_drivers_fork(machine);
}

void Process::apply_breakpoints() {
    if (is_stopped()) return attachment_->apply_breakpoints();
    if (attachment_) return attachment_->interrupter().freeze();
    agent_.sync();
    is_debugger_due_ = is_debugger_due_ || agent_.has_unheard_breakpoints() || holds_breakpoint();
}

void Process::interrupt() {
    if (!attachment_) {
        is_debugger_due_ = is_interrupt_due_ = true;
    } else if (attachment_->state() == Attachment::State::running || attachment_->is_serving_user()) {
        attachment_->interrupter().interrupt();
    }
}

void Process::advance() {
    if (!attachment_ && is_debugger_due_) {
        // In a fork that has become another program, our runtime's addresses mean nothing.
        is_debugger_due_ = !waiting_.empty() || core::is_python(pid());
        if (is_debugger_due_) attach().take_over(waiting_, std::exchange(is_interrupt_due_, false));
    }
    if (attachment_) attachment_->advance();
}

}  // namespace pycudadbg::gdb
