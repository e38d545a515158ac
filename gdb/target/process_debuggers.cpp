// How a Process gets a debugger, changes it for one with another reach, dismisses it, and replaces one that is lost.

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/process/proc.hpp"
#include "gdb/target/process.hpp"

namespace pycudadbg::gdb {
namespace {

// Otherwise a debugger that always dies as it attaches would hold the program for ever.
constexpr int most_losses_in_a_row = 3;
// And one that always dies just after it has taken over would be replaced for ever.
constexpr int most_losses_between_stops = 20;
constexpr std::chrono::milliseconds reach_review_period{4};
constexpr std::chrono::seconds longest_hold_of_loader{3};
constexpr std::chrono::seconds longest_hold_of_expression{1};

}  // namespace

// Nothing tells us that a warp has met a condition, or that a debugger has been idle. This runs as a callback.
void Process::review() {
    if (!reviewing_) reviewing_ = context_.loop.every(reach_review_period, [this] { review(); });
    attend_to_waiting_warps();
    if (state_ == State::free && parts_.kernels.conditions().traps().size() == 0) reviewing_.reset();
    if (attachment() == nullptr || is_attached_and(Attachment::State::yielded)) return;
    const auto now = Linger::Clock::now();
    const bool is_running = is_attached_and(Attachment::State::running) && !attachment_->is_serving_user();
    host_linger_.observe(attachment_->count_uses(Reach::host), now);
    gpu_linger_.observe(attachment_->count_uses(Reach::gpu), now);
    if (!is_running) {
        host_linger_.on_use(now);
        gpu_linger_.on_use(now);
    }
    is_change_due_ = is_running && reach_due() != reach();
    drain_gpu(is_change_due_ && reach() == Reach::gpu);
    if (reach() == Reach::gpu) is_change_due_ = gpu_drain_.is_look_due(now) && !parts_.kernels.is_launching();
}

void Process::drain_gpu(bool is_wanted) {
    is_wanted ? gpu_drain_.advance(Linger::Clock::now()) : gpu_drain_.cancel();
    parts_.kernels.hold_launches(gpu_drain_.holds_launches());
}

bool Process::has_gpu_drained() {
    const bool is_idle = !parts_.kernels.is_launching() && attachment_->running_kernels().empty();
    return gpu_drain_.on_look(is_idle, Linger::Clock::now());
}

void Process::attend_to_waiting_warps() {
    ConditionTraps& traps = parts_.kernels.conditions().traps();
    if (attachment() != nullptr && attachment_->is_serving_user()) return let_expression_pass_conditions();
    expression_held_since_.reset();
    if (std::exchange(has_expression_passed_, false)) traps.sync();

    const auto warp = traps.waiting_warp();
    if (!warp || is_stopped()) return;
    if (reach() == Reach::gpu) return attachment_->stop_for(*warp);
    if (fullest_reach() == Reach::gpu) return want(Reach::gpu);
    traps.let_waiting_pass();  // A fault has ended the GPU's debugging.
}

// Only one that runs for long, as it may be waiting for that kernel. Any other leaves the hit to be shown later.
void Process::let_expression_pass_conditions() {
    ConditionTraps& traps = parts_.kernels.conditions().traps();
    if (!traps.waiting_warp() || core::is_held_by_debugger(pid())) return;
    const auto now = Linger::Clock::now();
    if (!expression_held_since_) expression_held_since_ = now;
    if (now - *expression_held_since_ < longest_hold_of_expression) return;
    has_expression_passed_ = true;
    for (const int number : traps.let_waiting_pass())
        listener_(Message{fmt::format("Breakpoint {} was passed while the expression ran.\n", number)});
}

Reach Process::reach_due() {
    const auto now = Linger::Clock::now();
    if (wanted_ > reach()) return wanted_;
    if (reach() == Reach::gpu && !gpu_linger_.is_over(now)) return Reach::gpu;
    return std::max(attachment_->reach_needed(), host_linger_.is_over(now) ? Reach::none : Reach::host);
}

void Process::advance() {
    if (std::exchange(is_frozen_, false)) kill(core::number(pid()), SIGCONT);
    try {
        if (!is_stopped()) parts_.kernels.advance();
        if (state_ == State::attaching || state_ == State::lost) attach();
        if (attachment() != nullptr) advance_debugger();
        if (state_ == State::free) start_gpu_debugger_ahead();
    } catch (const DebuggerLost& loss) {
        on_debugger_lost(loss);
    } catch (const core::Error& refusal) {
        if (state_ == State::attached || (losses_in_a_row_ == 0 && !(has_started_ && parts_.has_runtime))) throw;
        on_debugger_lost(refusal);
    } catch (const std::system_error& problem) {
        if (losses_in_a_row_ == 0 && !has_started_) throw;
        on_debugger_lost(core::Error(core::error("debugger.will-not-start",
                                                 fmt::format("the debugger will not start: {}", problem.what()), "")));
    }
}

void Process::advance_debugger() {
    if (wanted_ <= reach()) wanted_ = Reach::none;
    if ((std::exchange(is_change_due_, false) || wanted_ != Reach::none) &&
        is_attached_and(Attachment::State::running)) {
        if (const Reach due = reach_due(); due != reach() && !attachment_->change_reach(due))
            attachment_->ask_to_yield();
    }
    try {
        attachment_->advance();
    } catch (const GpuNeeded&) {
        return change_debugger(Reach::gpu);  // The thread hits that breakpoint again.
    }
    if (!is_attached_and(Attachment::State::yielded)) return;

    if (parts_.crashes.has_gpu_fault && reach() == Reach::gpu) return give_up_gpu();

    // Much may have happened while the program came to rest.
    const Reach due = reach_due();
    const bool is_still_needed =
        due < reach() && (attachment_->was_interrupted() || attachment_->is_in_kernel_of_last_stop());
    if (due == reach() || is_still_needed) {
        gpu_linger_.on_use(Linger::Clock::now() + std::chrono::milliseconds(is_still_needed ? 200 : 0));
    } else if (reach() != Reach::gpu || has_gpu_drained()) {
        if (attachment_->was_interrupted()) stop_due_ = {StopReason::interrupt};
        return change_debugger(due);
    }
    is_change_due_ = false;  // It may have been found due again while the program came to rest.
    attachment_->go_on();
}

void Process::take_gpu() {
    if (attachment_->change_reach(Reach::gpu)) return;
    try {
        change_debugger(Reach::gpu);
    } catch (const core::Error& loss) {
        on_debugger_lost(loss);
        throw refusal("cuda-gdb could not take the GPU, and the program has gone on");
    }
    if (!is_stopped()) listener_(Resuming{});
}

// For good, as a fault has ended its context.
void Process::give_up_gpu() {
    context_.may_use_gpu = false;
    try {
        change_debugger(std::min(attachment_->reach_needed(), Reach::host));
    } catch (const core::Error& loss) {
        on_debugger_lost(loss);
    }
}

void Process::change_debugger(Reach reach) {
    if (this->reach() == Reach::gpu) gpu_linger_.on_leaving();
    if (reach == Reach::none) host_linger_.on_leaving();
    state_ = State::attaching;
    wanted_ = reach;
    {
        const auto freeing = keep_loader_free();
        attachment_->leave(reach == Reach::none ? nullptr : tracer_.get());
        if (reach == Reach::none) parts_.patches.remove_all();
        drop_attachment();
    }
    if (reach == Reach::none) tracer_.reset();
    if (wanted_ != Reach::none) return attach();
    state_ = State::free;
    for (core::RuntimeReport& report : std::exchange(waiting_, {})) route(std::move(report), true);
}

// A thread that waits with a new library has the loader's lock, which the GPU's driver may be waiting for.
core::EventLoop::Watch Process::keep_loader_free() {
    return context_.loop.every(longest_hold_of_loader, [this] {
        std::erase_if(waiting_, [this](const core::RuntimeReport& report) {
            if (!report.is<protocol::LibraryOpened>()) return false;
            listener_(Message{fmt::format(
                "{} was loaded while cuda-gdb took or left the GPU, so a breakpoint in it may be passed at first.\n",
                report.library.filename().string())});
            answer_alone(report);
            return true;
        });
    });
}

void Process::on_place_report(const core::RuntimeReport& report) {
    const auto* place = report.as<protocol::PlaceReserved>();
    if (place == nullptr) return label().is_first ? read_ahead_.choose(report, parts_.libraries) : void();
    report.answer(protocol::Answer::proceed);
    const auto commands = read_ahead_.commands_for({place->address}, debuggers_.program(), context_.folder);
    if (!commands.empty()) reader_ = debuggers_.start_ahead_for(pid(), commands);
}

// Its own start is a quarter of the time for which the program would wait.
void Process::start_gpu_debugger_ahead() {
    if (gpu_debugger_ahead_ || fullest_reach() != Reach::gpu || !parts_.kernels.call_log() ||
        !parts_.kernels.has_breakpoint_in_kernel())
        return;
    if (const auto driver = driver_in_use(pid(), parts_.libraries, context_.folder))
        gpu_debugger_ahead_ = debuggers_.start_ahead_for(pid(), driver->first_commands);
}

std::unique_ptr<MiClient> Process::attach_now(std::unique_ptr<DebuggerProcess> debugger) {
    tracer_ = debugger->tracer();
    debugger->attach_now();
    return debugger;
}

void Process::start_debugger(Reach reach) {
    const bool has_gpu = reach == Reach::gpu;
    // With no runtime to report it, a driver that is not in use yet is given to the debugger as any library is.
    const bool may_find_driver = has_gpu && (parts_.has_runtime || core::uses_gpu(pid()));
    if (may_find_driver) parts_.libraries.discover();
    const auto driver = (may_find_driver ? driver_in_use(pid(), parts_.libraries, context_.folder) : std::nullopt)
                            .value_or(DriverInUse{});
    const auto freeing = driver.library ? keep_loader_free() : nullptr;
    // Ctrl-C has suspended it, and the threads that the driver starts for cuda-gdb would be suspended too.
    const bool is_suspended = parts_.has_runtime && core::status_field(pid(), "State").starts_with('T');
    if (is_suspended && driver.library) kill(core::number(pid()), SIGCONT);
    // A stop in Python does not wait for the reading.
    const bool may_use_reader = reader_ && !reader_->is_lost() && !tracer_ && !driver.library &&
                                (reader_->is_ready() || read_ahead_.is_for_breakpoint());
    const core::LibraryPointer read = may_use_reader ? read_ahead_.find_in(parts_.libraries) : nullptr;
    std::unique_ptr<MiClient> debugger;
    if (read) {
        debugger = attach_now(std::move(reader_));
    } else if (driver.library && !tracer_ && gpu_debugger_ahead_ && !gpu_debugger_ahead_->is_lost()) {
        debugger = attach_now(std::move(gpu_debugger_ahead_));
    } else {
        debugger = debuggers_.start_for(pid(), driver.first_commands, tracer_);
    }
    if (is_suspended && !driver.library) kill(core::number(pid()), SIGCONT);
    if (!has_gpu && fullest_reach() == Reach::gpu) debugger->keep_from_gpu(pid());
    attachment_ = std::make_unique<Attachment>(context_, parts_, std::move(debugger), driver.library);
    if (read) attachment_->adopt(read, read_ahead_.file());
}

void Process::attach() {
    // Our runtime's addresses then mean nothing.
    if (state_ == State::attaching && parts_.has_runtime && has_become_another_program()) return run_without_debugger();
    const bool holds_loader = std::ranges::any_of(waiting_, &core::RuntimeReport::is<protocol::LibraryOpened>);
    const bool was_free = !tracer_;
    const Reach reach = holds_loader && was_free ? Reach::host : std::max(wanted_, Reach::host);
    start_debugger(reach);
    attachment_->bring_back_thread();
    end_handover();
    state_ = State::attached;
    parts_.kernels.set_gpu_debugger(reach == Reach::gpu);
    host_linger_.on_return(Linger::Clock::now());
    if (reach == Reach::gpu) gpu_linger_.on_return(Linger::Clock::now());

    std::deque<core::RuntimeReport> served;
    for (core::RuntimeReport& report : std::exchange(waiting_, {}))
        (report.is<protocol::LaunchDue>() && reach < fullest_reach() ? waiting_ : served).push_back(std::move(report));
    try {
        attachment_->take_over(served, stop_due_);
    } catch (const core::Error&) {
        std::ranges::move(served, std::back_inserter(waiting_));
        throw;
    }
    stop_due_.reset();
    losses_in_a_row_ = 0;
    has_started_ = has_started_ || !parts_.agent.step();
    if (parts_.has_runtime) review();
}

void Process::end_handover() {
    parts_.patches.remove_all();
    if (tracer_) tracer_->end_handover();
}

void Process::on_debugger_lost(const core::Error& loss) {
    if (!parts_.target.is_alive()) throw core::FatalError(loss.findings());
    wanted_ = parts_.has_runtime ? std::max(wanted_, reach()) : fullest_reach();
    state_ = State::lost;
    if (attachment_) {
        if (attachment_->interrupter().is_stop_wanted()) stop_due_ = {StopReason::interrupt};
        attachment_->abandon();
        drop_attachment();
    }
    if (const auto stop = std::exchange(parts_.carried_stop, std::nullopt); stop && stop->waiting)
        stop->waiting->release();
    parts_.kernels.set_gpu_debugger(false);
    unseen_stop.reset();
    const bool has_died = core::has_died(pid());
    ++losses_in_a_row_;
    ++losses_since_stop_;
    const bool tries_again =
        losses_in_a_row_ < most_losses_in_a_row && losses_since_stop_ < most_losses_between_stops && !has_died;
    // Nothing is lost while the program has yet to start, or by leaving one that is not ours.
    if (!tries_again && !(has_started_ && parts_.has_runtime)) throw core::FatalError(loss.findings());
    if (has_started_ && !has_died) {
        core::Finding news = core::as_warning(loss.finding());
        if (!has_unseen_gpu_fault())
            news.cause += tries_again ? ". The program runs on, and another is started"
                                      : ". The program runs on with no debugger, and may pass its breakpoints";
        listener_(news);
    }
    if (!tries_again) run_without_debugger();
    listener_(Resuming{.has_lost_debugger = true});
}

void Process::run_without_debugger() {
    state_ = State::free;
    wanted_ = Reach::none;
    stop_due_.reset();
    parts_.agent.forget_stops();
    parts_.kernels.conditions().traps().let_waiting_pass();
    if (!has_become_another_program()) end_handover();
    tracer_.reset();
    if (has_unseen_gpu_fault()) {
        parts_.kernels.tell_of_unseen_fault();
        kill(core::number(pid()), SIGKILL);  // The driver would wait for ever.
    }
    for (const core::RuntimeReport& report : std::exchange(waiting_, {})) answer_alone(report);
}

}  // namespace pycudadbg::gdb
