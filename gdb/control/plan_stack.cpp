#include "gdb/control/plan_stack.hpp"

#include "core/util/at_exit.hpp"

namespace pycudadbg::gdb {

bool PlanStack::advance() {
    auto news = parts_.debugger.next_news();
    if (!news) return false;
    if (auto* stop = std::get_if<Stop>(&*news)) {
        on_stop(std::move(*stop));
    } else if (const auto* words = std::get_if<std::string>(&*news)) {
        parts_.warn(*words);
    }
    return true;
}

void PlanStack::run(Errand& errand) {
    push(errand);
    const core::AtExit pop([this] { plans_.pop_back(); });
    if (!parts_.debugger.is_running()) follow(GoOn{});
    while (!errand.is_done()) {
        if (!advance()) errand.wait();
    }
}

void PlanStack::resume(const Motion& motion) {
    if (!motion.is_aside) {
        parts_.safe_points.arm_if_due();
        parts_.traps.lay(motion.departure);
    }
    if (motion.frame) {
        if (motion.frame->language == core::Language::cuda) parts_.threads.select_gpus_reporter();
        parts_.threads.select(*motion.frame, motion.gpu);
    } else if (motion.gpu) {
        parts_.threads.select(*motion.gpu);
    } else if (motion.thread) {
        parts_.threads.select(*motion.thread);
    } else if (const auto reporter = parts_.threads.reporter(); reporter && motion.command == Motion{}.command) {
        // The debugger takes the selected thread past a breakpoint that it is at, even if that hit is yet to be told.
        parts_.threads.try_select(*reporter);
    }
    // A stop that came while another was being shown must be taken before its thread runs.
    if (auto deferred = motion.is_aside ? std::nullopt : parts_.debugger.take_deferred_stop()) {
        parts_.debugger.put_back(std::move(*deferred));
    } else {
        parts_.debugger.execute(motion.command);
    }
    if (motion.is_aside) return;
    parts_.stacks.on_resume();
    parts_.symbols.on_resume();
}

void PlanStack::on_stop(Stop stop) {
    const bool is_hosts = !stop.gpu && stop.kind != Stop::Kind::thread_exited;
    parts_.threads.note_reporter(is_hosts ? std::optional(stop.thread) : std::nullopt);
    if (!stop.ends_process()) {
        parts_.traps.lift();
        last_stop_address_ = stop.place.address;
        if (stop.is_gpu_trap() || (stop.gpu && stop.kind == Stop::Kind::breakpoint))
            parts_.threads.note_gpus_reporter(stop.thread);
        if (stop.kind == Stop::Kind::signal && stop.signal == "SIGTRAP" && !stop.is_in_call) identify_trap(stop);
        if (stop.kind == Stop::Kind::breakpoint && parts_.safe_points.is_agents_trap(stop.breakpoint))
            stop.kind = Stop::Kind::runtime_trap;
    }
    // By index, as a plan may run an errand meanwhile.
    for (std::size_t i = plans_.size(); i-- > 0;) {
        if (auto verdict = plans_[i]->explain(stop)) return follow(std::move(*verdict));
    }
}

// A thread that has run into a trap of ours is put back on the instruction that this replaced.
void PlanStack::identify_trap(Stop& stop) {
    const auto library = parts_.libraries.at(stop.place.address);
    const core::Address trap{stop.place.address.value - sizeof processor::breakpoint_instruction};
    if (library && library->is_runtime()) {
        stop.kind = Stop::Kind::runtime_trap;
    } else if (const bool is_parked = parts_.patches.is_parked_trap(trap);
               is_parked || parts_.patches.is_entry_trap(trap)) {
        stop.kind = is_parked ? Stop::Kind::parked_trap : Stop::Kind::entry_trap;
        stop.place.address = trap;
        parts_.threads.jump(stop.thread, trap);
    }
}

void PlanStack::follow(Verdict verdict) {
    if (std::holds_alternative<GoOn>(verdict)) verdict = ask_how_to_go_on();
    if (const auto* motion = std::get_if<Motion>(&verdict)) resume(*motion);
    if (auto* cause = std::get_if<StopCause>(&verdict)) parts_.show(std::move(*cause));
}

Verdict PlanStack::ask_how_to_go_on() {
    for (std::size_t i = plans_.size(); i-- > 0;) {
        if (auto verdict = plans_[i]->carry_on()) return std::move(*verdict);
    }
    return Motion{};
}

}  // namespace pycudadbg::gdb
