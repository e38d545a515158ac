#include "gdb/control/signal_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/crash/crash_causes.hpp"
#include "core/cuda/gpu_signals.hpp"

namespace pycudadbg::gdb {

std::optional<Verdict> SignalPlan::explain(const Stop& stop) {
    using Kind = Stop::Kind;
    if (stop.is_in_call && (stop.kind == Kind::interrupt || stop.kind == Kind::signal)) {
        // The debugger has unwound the function that `print` called.
        if (stop.kind == Kind::interrupt) parts_.interrupter.take_signal();
        parts_.interrupter.settle();
        return Stay{};
    }
    switch (stop.kind) {
        case Kind::interrupt: return on_interrupt(stop);
        case Kind::signal: return on_signal(stop);
        case Kind::gpu_fault: return on_gpu_fault(stop);
        case Kind::cuda_api_error:
            parts_.selection.start_at(stop.thread, std::nullopt);
            return StopCause{StopReason::cuda_error, {}, {}, stop.detail};
        default: return std::nullopt;
    }
}

// Which thread took the signal is chance.
StopCause SignalPlan::interruption(const std::optional<GpuThread>& gpu, std::string detail) {
    const ThreadNumber thread = parts_.stepper.thread().value_or(parts_.threads.all().at(0));
    parts_.selection.start_at(thread, gpu ? gpu : parts_.threads.select_running_kernel());
    return {StopReason::interrupt, {}, {}, std::move(detail)};
}

Verdict SignalPlan::on_interrupt(const Stop& stop) {
    if (parts_.interrupter.take_signal()) return interruption(stop.gpu);
    parts_.resolvers.sync();
    return GoOn{};
}

Verdict SignalPlan::on_signal(const Stop& stop) {
    if (std::exchange(crashes_.expects_repeat, false)) return pass_to_program();
    parts_.selection.start_at(stop.thread, stop.gpu);
    // faulthandler and PyTorch's workers handle a fault by raising it again.
    const auto& frames = parts_.selection.view().stack.frames;
    const bool was_sent = parts_.debugger.evaluate_as<int>("$_siginfo.si_code").value_or(1) <= 0;
    auto& last = crashes_.last;
    if (was_sent && last && last->signal == stop.signal && std::ranges::count(frames, last->pc, &core::Frame::pc) > 0)
        return pass_to_program();
    if (stop.signal != "SIGTRAP") last = {stop.signal, stop.place.address, was_sent};
    return StopCause{StopReason::signal, {}, stop.signal, meaning_of(stop)};
}

Verdict SignalPlan::on_gpu_fault(const Stop& stop) {
    // cuda-gdb would let the program go on as if the assert had held.
    const auto& log = parts_.kernels.call_log();
    if (log && stop.signal == core::assert_signal) log->raw().true_fault_result = call_log::cuda_assert;
    crashes_.has_gpu_fault = true;
    if (!parts_.breakpoints.filters().gpu_faults) {
        parts_.listener(Message{fmt::format("GPU fault: {}\n", stop.detail)});
        return log ? Stay{} : pass_to_program();  // See Attachment::yield_at_fault.
    }
    auto culprit = stop.culprit;
    if (culprit)
        culprit->file =
            device_source_in(parts_.debugger.try_console(fmt::format("info line *{:#x}", culprit->pc.value)).output);
    core::KernelFault fault = read_fault(stop);
    auto blame = std::make_shared<core::Blame>(
        log ? core::find_blame(fault, *log, core::AllocationMap(*log, parts_.user_code), parts_.user_code)
            : core::blame_without_record(fault));
    for (core::Candidate& launch : blame->launch.candidates) parts_.stacks.jit_notes().annotate(launch.stack);
    if (fault.place || fault.stack.frames.empty()) {
        parts_.selection.start_at_fault(stop.thread, stop.gpu, fault, *blame);
        if (culprit) parts_.selection.blame(std::move(*culprit));
    } else {
        // Any warp that cuda-gdb has in focus is a bystander.
        core::append_launcher(fault.stack, blame->launch);
        parts_.stacks.jit_notes().annotate(fault.stack);
        parts_.selection.start_at_fault(stop.thread, std::nullopt, fault, *blame);
        parts_.selection.blame_ended_warp(parts_.user_code.marked(std::move(fault.stack)));
    }
    return StopCause{StopReason::cuda_fault, {}, stop.signal, stop.detail, std::move(blame)};
}

// From a core file, as `catch` does, so that both give one answer.
core::KernelFault SignalPlan::read_fault(const Stop& stop) {
    core::KernelFault fault{stop.signal, stop.detail};
    if (stop.gpu) {
        fault.kernel = kernel_in_focus(parts_.debugger.try_execute("-cuda-info-kernels").results, "");
        fault.place = {stop.gpu->block, stop.gpu->thread};
    }
    if (stop.signal == core::assert_signal) return fault;
    core::KernelFault dumped = dump_gpu_fault(parts_.debugger, parts_.folder, fault.place);
    return dumped.signal == stop.signal ? std::move(dumped) : std::move(fault);
}

Verdict SignalPlan::pass_to_program() {
    parts_.stepper.cancel();
    return GoOn{};
}

std::string SignalPlan::meaning_of(const Stop& stop) {
    const auto& frames = parts_.selection.view().stack.frames;
    const auto native = std::ranges::find(frames, core::Language::native, &core::Frame::language);
    if (stop.signal != "SIGSEGV" || native == frames.end()) return stop.detail;
    const auto address =
        parts_.debugger.evaluate_as<std::uint64_t>("(unsigned long)$_siginfo._sifields._sigfault.si_addr");
    const bool is_overflow = core::is_stack_overflow(parts_.pid, {address.value_or(0)}, native->extent);
    return is_overflow ? stop.detail + std::string(core::stack_overflow_note) : stop.detail;
}

}  // namespace pycudadbg::gdb
