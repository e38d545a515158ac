// How an Attachment finds that it is not needed, and gives way to a debugger that has more of the process, or less.
//
// cuda-gdb can take the GPU only as it attaches, and give it up only as it detaches. Both let the program run. So that
// no thread passes a breakpoint meanwhile, each has a gate of ours, at which the tracer keeps it.

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {

Reach Attachment::reach_needed() {
    const bool is_irreplaceable = commands_.has_users_state() || sites_.has_debuggers_own() || stepper_.is_stepping() ||
                                  is_moving_ || debugger_->has_deferred_stop() || process_.crashes.last;
    // Not even to look, as cuda-gdb drops a kernel's hit that comes with a stop on the host.
    const bool may_hit_in_kernel = !kernels_at_last_stop_.empty() &&
                                   ends_at_last_stop_ == process_.kernels.count_ends() && sites_.has_any_in_kernels();
    if (is_irreplaceable || may_hit_in_kernel || process_.kernels.needs_gpu_debugger()) return reach();
    const bool needs_host = sites_.has_host_code() || process_.patches.has_parked_traps() ||
                            loader_plan_.is_watching() || process_.agent.has_unheard_breakpoints() ||
                            process_.agent.has_stops();
    return needs_host ? Reach::host : Reach::none;
}

std::uint64_t Attachment::count_uses(Reach reach) const {
    if (reach == Reach::gpu) return debugger_->count_gpu_uses() + process_.kernels.count_debugged_launches();
    return yield_plan_.count_stops();
}

bool Attachment::change_reach(Reach reach) {
    if (reach == Reach::none || std::ranges::any_of(process_.libraries.loaded(), &core::Library::is_gpu_driver))
        return false;
    debugger_->keep_from_gpu(reach == Reach::gpu ? std::nullopt : std::optional(pid()));
    process_.kernels.set_gpu_debugger(reach == Reach::gpu);
    return true;
}

// Such a kernel may have been launched before it had a breakpoint, so that nothing else keeps us for it.
bool Attachment::is_in_kernel_of_last_stop() {
    return sites_.has_any_in_kernels() && std::ranges::any_of(threads_.running_kernels(), [this](const auto& kernel) {
               return kernels_at_last_stop_.contains(kernel.first);
           });
}

bool Attachment::yield_at_fault() {
    if (last_stop_.reason != StopReason::cuda_fault || !process_.has_runtime) return false;
    context_.listener(Resuming{});
    state_ = State::yielded;
    return true;
}

void Attachment::go_on() {
    if (was_interrupted_) return announce(signal_plan_.interruption(std::nullopt));
    stop_if_refused([this] { plans_.go_on(); });
    if (state_ == State::yielded) state_ = State::running;
}

void Attachment::leave(core::Tracer* tracer) {
    if (state_ == State::stopped) carry_stop();
    if (stepper_.is_stepping() && !process_.kernels.has_fault())
        context_.listener(Message{"The step has been given up, as cuda-gdb must first take the GPU.\n"});
    step_plan_.cancel();
    sites_.observe_modified();
    const std::set<core::Address> breakpoints = sites_.host_addresses();
    process_.hits_to_ignore.merge(sites_.abandon());
    process_.lost_at = core::Address{};
    process_.kernels.set_gpu_debugger(false);
    warnings_.tell_of_repeats();
    debugger_->execute("-break-delete");
    // A thread that our runtime traps meanwhile must not cut that short. The next debugger sees to what it wanted.
    // Nor must a crash.
    for (const int signal : protocol::crash_signals)
        debugger_->console(fmt::format("handle {} nostop noprint {}", core::signal_name(signal),
                                       signal == SIGTRAP ? "nopass" : "pass"));
    if (tracer != nullptr) tracer->begin_handover(process_.patches.raise_gates(breakpoints));
    debugger_->try_execute("-target-detach");  // If it fails at this, the tracer does it.
    state_ = State::ended;
}

void Attachment::carry_stop() {
    CarriedStop stop = last_stop_;
    if (stacks_.held_thread()) stop.traceback = stacks_.held_traceback();
    if (const auto thread = threads_.find(stop.thread); thread && stop.reason != StopReason::interrupt) {
        stop.waiting.emplace(parts_, process_.libraries, *thread);
        if (stop.reason == StopReason::signal) debugger_->try_console("queue-signal 0");
    }
    process_.carried_stop = std::move(stop);
}

void Attachment::bring_back_thread() {
    const auto& stop = process_.carried_stop;
    const auto thread = stop && stop->waiting ? threads_.find(stop->thread) : std::nullopt;
    if (!thread) return;
    for (const core::Address address :
         {stop->waiting->home(), core::Address{threads_.registers(*thread)[processor::program_counter]}}) {
        if (const auto library = process_.libraries.at(address)) symbols_.load_unwind_table(library);
    }
    ReturnPlan plan(parts_, *stop->waiting, *thread);
    if (!debugger_->is_running()) plans_.run(plan);
    stop->waiting->release();
}

void Attachment::take_up(const CarriedStop& stop) {
    const ThreadNumber thread = threads_.find(stop.thread).value_or(threads_.all().at(0));
    if (stop.traceback) stacks_.hold(thread, *stop.traceback);
    selection_.start_at(thread, std::nullopt);
    last_stop_ = {stop.thread, stop.reason};
    note_visitable_thread(stop.reason);
    if (const auto& crash = process_.crashes.last; crash && stop.reason == StopReason::signal) {
        threads_.select(thread);
        if (crash->was_sent) debugger_->try_console("queue-signal " + crash->signal);
        process_.crashes.expects_repeat = !crash->was_sent;
    }
    if (stacks_.count_python_threads() > 1)
        context_.listener(Message{"Other threads ran while cuda-gdb took the GPU.\n"});
    note_running_kernels(stop.reason);
}

}  // namespace pycudadbg::gdb
