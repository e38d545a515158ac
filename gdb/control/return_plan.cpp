#include "gdb/control/return_plan.hpp"

#include "core/process/memory.hpp"

namespace pycudadbg::gdb {
namespace {

// A collective or a persistent kernel may never end.
constexpr std::chrono::seconds time_for_kernels{5};
constexpr std::chrono::milliseconds time_between_looks{100};

}  // namespace

WaitingThread::WaitingThread(const PlanParts& parts, const core::Libraries& libraries, ThreadNumber thread)
    : pid_(parts.pid),
      home_{parts.threads.registers(thread)[processor::program_counter]},
      exit_(libraries.find_export("pycudadbg_waiting_loop_exit").value()) {
    const core::Address loop = libraries.find_export("pycudadbg_waiting_loop").value();
    aim_at(loop);
    parts.threads.jump(thread, loop);
}

void WaitingThread::aim_at(core::Address next) const {
    core::write_memory(pid_, exit_, std::as_bytes(std::span(&next, 1)));
}

std::optional<Verdict> ReturnPlan::explain(const Stop& stop) {
    if (stop.kind == Stop::Kind::interrupt) parts_.interrupter.take_signal();
    if (stop.kind == Stop::Kind::interrupt || stop.kind == Stop::Kind::step_ended ||
        stop.kind == Stop::Kind::runtime_trap)
        return GoOn{};
    parts_.debugger.put_back(stop);
    is_done_ = true;
    return Stay{};
}

std::optional<Verdict> ReturnPlan::carry_on() {
    is_waiting_for_kernels_ = is_waiting_for_kernels_ && Clock::now() - start_ < time_for_kernels &&
                              !parts_.kernels.conditions().traps().waiting_warp() &&
                              !parts_.threads.running_kernels().empty();
    is_look_due_ = is_waiting_for_kernels_;
    if (is_waiting_for_kernels_) return Motion{.thread = thread_, .is_aside = true};
    waiting_.release();
    is_done_ = parts_.threads.registers(thread_)[processor::program_counter] == waiting_.home().value;
    return is_done_ ? Verdict(Stay{})
                    : Motion{.command = "-exec-step-instruction", .thread = thread_, .is_aside = true};
}

void ReturnPlan::wait() {
    if (!std::exchange(is_look_due_, false)) return parts_.loop.run_once();
    if (!parts_.loop.run_until([this] { return parts_.debugger.has_news(); }, time_between_looks))
        parts_.interrupter.freeze();
}

}  // namespace pycudadbg::gdb
