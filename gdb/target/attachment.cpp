#include "gdb/target/attachment.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/python/thread_names.hpp"
#include "core/util/at_exit.hpp"
#include "core/util/text.hpp"
#include "gdb/control/detach_plan.hpp"
#include "gdb/mi/cuda.hpp"
#include "gdb/stack/warp_survey.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::chrono::seconds time_for_kernel_step{3};

void configure(MiClient& debugger) {
    for (const char* command : {
             "handle SIGSTOP stop nopass",
             "handle SIGTSTP nostop noprint nopass",  // The launcher gets this too, and acts on it.
             "catch exec",
             "set print frame-arguments none",
             "set print thread-events off",
             "set print static-members off",
             "set width unlimited",
             "set breakpoint always-inserted on",  // Or it would write each of them twice at every stop.
             "set code-cache off",                 // We write traps behind its back.
             "set backtrace past-main on",
         }) {
        debugger.console(command);
    }
    if (debugger.try_console("set unwind-on-signal on").error)
        debugger.console("set unwindonsignal on");  // Before gdb 15.

    // Kernels that are not loaded yet are all at address 0, and would lend their names to null pointers.
    if (debugger.program().is_cuda) debugger.console("set print symbol off");

    // If cuda-gdb finds a GPU fault as it warns of a failed call, it reports no stop, and kills the program.
    if (debugger.program().is_cuda) debugger.console("set cuda api_failures hide");

    // The program gets its signals as it would alone, and only fatal ones stop it. gdb already passes the
    // rest quietly; of those, cuda-gdb needs SIGURG left as it is.
    std::string passed =
        "SIGHUP SIGINT SIGQUIT SIGTERM SIGPIPE SIGUSR1 SIGUSR2 SIGCONT SIGXCPU SIGXFSZ SIGPWR SIGTTIN SIGTTOU";
    for (int real_time = 32; real_time <= 64; ++real_time) passed += fmt::format(" SIG{}", real_time);
    debugger.console(fmt::format("handle {} nostop noprint pass", passed));
}

}  // namespace

Attachment::Attachment(const AttachmentContext& context, ProcessParts& process, std::unique_ptr<MiClient> debugger,
                       core::LibraryPointer driver)
    : context_(context),
      process_(process),
      debugger_(std::move(debugger)),
      driver_(std::move(driver)),
      symbols_(*debugger_, process.libraries, context.breakpoints, context.user_code, context.folder,
               context.may_use_gpu,
               {[this](const core::Library& library) { process_.patches.unpark(library); }, [this] { sites_.sync(); }},
               context.listener),
      warnings_(debugger_->program().path.filename(), context.listener),
      fence_(*debugger_, process.libraries, pid(), context.folder.reserve("gpu-page")),
      conditions_(*debugger_, symbols_, process.libraries, process.target, fence_, warnings_),
      sites_(*debugger_, context.breakpoints, process.libraries, symbols_, context.user_code, conditions_,
             process.kernels.conditions(), context.listener),
      stacks_(*debugger_, threads_, symbols_, process.libraries, context.user_code, process.target, context.blocking,
              process.kernels.call_log(), process.agent.sources(), context.jit->notes),
      selection_(process.target, context.label, threads_, stacks_, symbols_),
      values_(*debugger_, selection_, stacks_, symbols_, process.libraries,
              {std::bind_front(&Attachment::call_agent, this), std::bind_front(&Attachment::can_visit, this)}, fence_,
              context.folder),
      interrupter_(*debugger_, pid()),
      agent_loader_({*debugger_, threads_, stacks_, symbols_, process.libraries, process.agent, pid(), context.joining,
                     [this] { interrupter_.interrupt(); }}),
      safe_points_(*debugger_, threads_, stacks_, process.libraries, process.agent, agent_loader_, pid()),
      traps_(*debugger_, process.patches),
      stepper_(*debugger_, threads_, process.agent, traps_),
      resolvers_(
          {*debugger_, process.libraries, symbols_, sites_, process.agent, process.patches, stepper_, process.kernels}),
      parts_{context.loop,
             context.folder,
             context.listener,
             context.breakpoints,
             context.user_code,
             pid(),
             *debugger_,
             threads_,
             stacks_,
             selection_,
             values_,
             process.agent,
             process.kernels,
             sites_,
             resolvers_,
             safe_points_,
             traps_,
             stepper_,
             interrupter_},
      base_plan_(parts_, std::bind_front(&Attachment::on_end, this)),
      signal_plan_(parts_, process.crashes),
      loader_plan_(parts_, process.libraries, symbols_),
      yield_plan_(parts_,
                  [this](bool was_interrupted) {
                      state_ = State::yielded;
                      was_interrupted_ = was_interrupted;
                  }),
      plans_({*debugger_, threads_, stacks_, symbols_, process.libraries, process.patches, traps_, safe_points_,
              std::bind_front(&Attachment::announce, this), std::bind_front(&Attachment::on_warning, this)}),
      commands_(parts_, symbols_, fence_, context.folder, process.settings),
      reports_({parts_, process, symbols_, runtime_plan_}) {
    // From the bottom. Where the user's breakpoint is at the address of one of a step's, the user's is the stop.
    for (Plan* plan :
         std::to_array<Plan*>({&base_plan_, &signal_plan_, &step_plan_, &breakpoint_plan_, &condition_plan_,
                               &runtime_plan_, &resolvers_, &loader_plan_, &yield_plan_}))
        plans_.push(*plan);
    if (!process.has_runtime) stepper_.enter_kernels_by_their_stubs();
    configure(*debugger_);
    for (const std::string& setting : process.settings) debugger_->try_console(setting);
}

protocol::Answer Attachment::meet_libraries() {
    process_.libraries.discover();
    if (driver_) {
        symbols_.adopt_driver(driver_);
        if (const auto refusal = explain_refused_gpu(debugger_->words_at_attach())) context_.listener(*refusal);
    }
    const auto problem = process_.target.gpu_core().empty() ? stacks_.find_python() : std::nullopt;
    if (problem && !std::exchange(process_.has_told_of_python, true)) context_.listener(*problem);
    auto answer = protocol::Answer::proceed;
    for (const auto& library : process_.libraries.loaded()) answer = std::max(answer, symbols_.library_opened(library));
    apply_breakpoints();
    return answer;
}

void Attachment::take_over(std::deque<core::RuntimeReport>& reports, std::optional<StopCause> stop) {
    reports_.owe(meet_libraries());
    // Without the audit library, nothing else would tell us of libraries.
    if (!process_.has_runtime || !core::environment_of(pid()).has("LD_AUDIT")) loader_plan_.watch();
    agent_loader_.take_over();
    for (const auto& [number, count] : process_.hits_to_ignore) {
        if (context_.breakpoints.all().contains(number)) ignore_breakpoint(number, count);
    }
    process_.hits_to_ignore.clear();
    for (const core::RuntimeReport& report : std::exchange(reports, {})) answer_waiting(report);
    const auto carried = std::exchange(process_.carried_stop, std::nullopt);
    if (carried || stop || debugger_->is_running()) process_.lost_at.reset();
    // It has a stop already: a GPU fault that it found, or whatever came during the handover.
    state_ = debugger_->is_running() ? State::running : state_;
    if (debugger_->is_running()) return;
    if (carried) return take_up(*carried);
    if (stop && stop->reason == StopReason::entry) return announce(std::move(*stop));
    if (stop) return stop_on_arrival(std::move(stop->detail));
    const Motion motion = first_motion();
    if (!motion.thread) condition_plan_.keep_stop_for_next_hit();
    plans_.resume(motion);
    process_.lost_at.reset();
    state_ = State::running;
}

void Attachment::on_report(const core::RuntimeReport& report) {
    const auto* failure = report.as<protocol::AgentFailed>();
    if (failure == nullptr) return reports_.answer(report, is_serving_user());
    agent_loader_.fail(core::join(report.fields_of(failure->why), " "));
}

void Attachment::answer_waiting(const core::RuntimeReport& report) {
    if (report.is<protocol::Crashed>()) return report.answer(protocol::Answer::raise_again);
    if (!report.is<protocol::LaunchDue>() || !driver_) return on_report(report);
    // It has found the kernel as it attached, so there is no need for a trap.
    process_.kernels.note_due_launch(report.thread);
    report.answer(protocol::Answer::proceed);
}

// `continue` takes the selected thread past a breakpoint that it is at. That is right for the stop that the last
// debugger told of, which might otherwise kill each one in turn, but not for a thread that has come to one since.
Motion Attachment::first_motion() {
    if (!process_.lost_at) return {};
    safe_points_.arm_if_due();  // It may move a thread.
    const auto threads = threads_.all();
    const auto pc_of = [&](ThreadNumber thread) {
        return core::Address{threads_.registers(thread)[processor::program_counter]};
    };
    const auto told_of = *process_.lost_at ? std::ranges::find(threads, *process_.lost_at, pc_of) : threads.end();
    if (told_of != threads.end()) return {.thread = *told_of};
    const core::Address pc = pc_of(threads.at(0));
    if (std::ranges::count(debugger_->breakpoint_addresses(), pc) == 0) return {};
    return {.command = fmt::format("-exec-jump *{:#x}", pc.value), .thread = threads.at(0)};
}

// If the debugger fails at this, the tracer does it.
void Attachment::detach() {
    if (state_ == State::ended) return;
    try {
        if (debugger_->is_running()) interrupter_.interrupt();
        DetachPlan plan(parts_);
        plans_.run(plan);
        if (!plan.has_process_ended()) {
            process_.patches.remove_all();
            agent_loader_.leave();
            debugger_->try_execute("-target-detach");
        }
    } catch (const core::Error&) {
        process_.patches.remove_all();
        agent_loader_.leave();
    }
    state_ = State::ended;
}

void Attachment::abandon() {
    if (!process_.lost_at) process_.lost_at = debugger_->is_running() ? core::Address{} : plans_.last_stop_address();
    process_.hits_to_ignore.merge(sites_.abandon());
    process_.patches.remove_all();
    process_.agent.on_debugger_lost();
    process_.kernels.set_stepping_in(false);
}

void Attachment::stop_if_refused(const std::function<void()>& work) {
    try {
        work();
    } catch (const DebuggerLost&) {
        throw;
    } catch (const core::RequestError& problem) {
        // A program that is killed takes the debugger's commands down with it. Otherwise it is
        // stopped, and what to do about that is the user's choice.
        state_ = State::stopped;
        if (!has_died() && !debugger_->is_running()) {
            context_.listener(problem.finding());
            announce({StopReason::interrupt});
        }
    }
}

void Attachment::advance() {
    state_ = state();
    stop_if_refused([this] {
        do {
            sites_.observe_modified();
        } while (state_ != State::ended && plans_.advance());
    });
    if (state_ == State::running && !debugger_->is_running() && process_.crashes.has_gpu_fault) state_ = State::yielded;
    if (has_died_at_stop()) {
        debugger_->try_execute("-list-features");  // It looks the same if the tracer has died; then this fails.
        state_ = State::ended;
    }
}

void Attachment::resume() {
    try {
        require_alive(process_.target);
        step_plan_.cancel();
        process_.kernels.conditions().traps().sync();
        condition_plan_.keep_stop_for_next_hit();
        process_.kernels.choose_launches_to_block(false);
        context_.listener(Resuming{});
        set_off({.gpu = selection_.gpu_thread()});
    } catch (const core::RequestError&) {
        if (!has_news()) throw;  // Otherwise it has been killed, which advance() will find.
    }
}

void Attachment::set_off(const Motion& motion) {
    plans_.resume(motion);
    state_ = State::running;
    resumed_at_ = std::chrono::steady_clock::now();
}

// A step cannot pass from one debugger to the next, so it begins under one that has all that it may come to.
void Attachment::prepare_to_step(StepKind kind) {
    require_alive(process_.target);
    const bool shows_gpu_values =
        (kind == StepKind::finish || !selection_.view().is_in_python()) && core::uses_gpu(pid());
    const KernelWatch& kernels = process_.kernels;
    if (shows_gpu_values || kernels.may_stop_in_kernel() || (kind == StepKind::step && kernels.has_users_kernels()))
        debugger_->use_gpu();
}

// A host stop is the surest way. But cuda-gdb does not take one while it steps a warp, and drops a kernel's hit that
// comes with one.
void Attachment::stop_for(const ConditionTraps::Warp& warp) {
    if (!debugger_->is_running() || debugger_->has_news()) return;
    const bool is_stepping = stepper_.is_stepping_kernel();
    if (!is_stepping && (!sites_.has_any_in_kernels() || interrupter_.has_signal_under_way()))
        return yield_plan_.begin();
    // A step gets time to end first. It cannot if this warp is short of a barrier that it has to pass.
    if (!is_stepping || std::chrono::steady_clock::now() - resumed_at_ > time_for_kernel_step)
        process_.kernels.conditions().traps().order_trap(warp);
}

// cuda-gdb stops at each branch and barrier on the way, and a line of Triton can have hundreds.
void Attachment::tell_of_long_line(core::Address pc) {
    constexpr std::uint64_t many = 1000;
    const auto count =
        instructions_left_in(debugger_->try_console(fmt::format("info line *{:#x}", pc.value)).output, pc);
    if (count < many) return;
    context_.listener(
        Message{fmt::format("This line has {} instructions, which cuda-gdb is slow to step through. `tbreak` on a "
                            "later line and `continue` is quick.\n",
                            core::with_commas(count))});
}

void Attachment::step(const request::Step& step) {
    const auto& [origin, kind, count, first_line] = step;
    prepare_to_step(kind);
    // These are for a throw and a returned value, which one step from Python alone cannot meet.
    const auto is_compiled = [](const core::Frame& frame) {
        return frame.user && frame.language != core::Language::python;
    };
    const View& view = selection_.view();
    const bool is_in_python = view.stack.frames.empty() || view.is_in_python();
    if (count > 1 || !is_in_python || std::ranges::any_of(view.stack.frames, is_compiled)) {
        symbols_.load_runtime_libraries();
        values_.load_pretty_printers();
    }
    selection_.make_host_frames_selectable();
    stepper_.begin(kind, count, view, first_line);
    if (stepper_.is_stepping_kernel() && kind != StepKind::finish) tell_of_long_line(view.stack.frames.front().pc);
    condition_plan_.drop_remaining_lanes();
    process_.kernels.conditions().traps().sync();
    process_.kernels.choose_launches_to_block(stepper_.thread().has_value());
    process_.kernels.set_stepping_in(kind == StepKind::step && stepper_.thread());
    context_.listener(Resuming{});
    const auto motion = stepper_.set_off(view);
    if (!motion) return announce({StopReason::step});
    set_off(*motion);
}

void Attachment::move(request::Move::Kind kind, std::string_view argument) {
    using Kind = request::Move::Kind;
    prepare_to_step(StepKind::next);
    const Motion motion = commands_.motion_for(kind, argument);
    condition_plan_.drop_remaining_lanes();
    plans_.resume(motion);
    if (!debugger_->is_running()) throw refusal("the debugger did not run the program");
    context_.listener(Resuming{});
    state_ = State::running;
    is_moving_ = kind != Kind::signal && kind != Kind::jump;
    if (kind == Kind::until || kind == Kind::advance) stepper_.follow(motion.command, selection_.view());
}

void Attachment::ignore_breakpoint(int number, int count) {
    symbols_.stop_parking();
    sites_.ignore(number, count);
}

std::vector<ThreadSummary> Attachment::list_threads() {
    std::vector<ThreadSummary> summaries;
    if (!process_.target.gpu_core().empty()) return summaries;
    const Stacks::Snapshot now = stacks_.snapshot(HostFrames::outline);
    for (const auto& [thread, identity] : threads_.identities()) {
        const core::Stack stack = stacks_.of(thread, now);
        ThreadSummary& summary = summaries.emplace_back(ThreadSummary{identity.id, identity.name, thread});
        if (!stack.frames.empty()) summary.frame = core::users_frame(stack);
    }
    give_python_names(summaries);
    return summaries;
}

void Attachment::give_python_names(std::vector<ThreadSummary>& threads) const {
    if (!stacks_.python()) return;
    const auto names = core::read_thread_names(*stacks_.python(), *process_.target.memory());
    for (ThreadSummary& thread : threads) {
        if (names.contains(thread.id)) thread.name = names.at(thread.id);
    }
}

std::vector<LibrarySummary> Attachment::list_libraries() const {
    std::vector<LibrarySummary> summaries;
    for (const auto& library : process_.libraries.loaded()) {
        if (!library->is_runtime())
            summaries.push_back({library->path(), library->range(), library->debug_info() != nullptr,
                                 symbols_.has_symbols_of(library)});
    }
    return summaries;
}

std::optional<core::Allocation> Attachment::find_allocation(core::Address address) const {
    if (const auto& log = process_.kernels.call_log())
        return core::AllocationMap(*log, context_.user_code).nearest_to(address);
    if (process_.evidence && !process_.evidence->allocations.is_empty())
        return process_.evidence->allocations.nearest_to(address);
    if (process_.has_runtime && process_.target.is_alive()) return std::nullopt;
    throw not_possible("this program's allocations were not recorded",
                       "start it with `run`, or with `catch` for a GPU fault");
}

void Attachment::announce(StopCause cause) {
    state_ = State::stopped;
    is_moving_ = false;
    if (cause.reason == StopReason::interrupt && cause.detail.empty()) cause.detail = arrival_;
    arrival_.clear();
    yield_plan_.cancel();
    step_plan_.cancel();
    safe_points_.disarm();
    interrupter_.settle();
    warnings_.tell_of_repeats();
    note_running_kernels(cause.reason);
    const View& view = selection_.view();
    last_stop_ = {view.os_thread, cause.reason};
    if (view.gpu && context_.jit->notes.is_autotuning(view.stack))
        cause.detail += cause.detail.empty() ? "in an autotuning run" : ", in an autotuning run";
    note_visitable_thread(cause.reason);
    const bool blames_warp = process_.target.is_alive() && view.gpu && cause.blame && !cause.blame->is_thread_proved;
    context_.listener(Stopped{view, std::move(cause)});
    if (blames_warp) {
        context_.listener(
            Message{fmt::format("The GPU names only the warp. The variables are those of thread ({}), which need not "
                                "be the one that faulted.\n",
                                core::join(view.gpu->thread, ","))});
    }
    apply_breakpoints();
}

KernelSurvey Attachment::survey_kernels() {
    const auto log = core::CallLogReader::find_in(pid());
    const auto allocations = log ? std::make_unique<core::AllocationMap>(*log, context_.user_code) : nullptr;
    KernelSurvey survey;
    for (auto& [kernel, sample] : survey_warps(*debugger_, threads_, context_.user_code)) {
        if (log) {
            kernel.launch = core::attribute(*log, context_.user_code, {kernel.identity, {}, allocations.get()});
            stacks_.consult({kernel.identity, kernel.launch});
        }
        if (auto view = selection_.view_of_warp(sample.thread, sample.place))
            survey.threads.push_back(std::move(*view));
        survey.kernels.push_back(std::move(kernel));
    }
    return survey;
}

// Python's own expressions wait for the GPU.
void Attachment::note_running_kernels(StopReason reason) {
    const View& view = selection_.view();
    if (!process_.target.is_alive() || view.stack.frames.empty()) return;
    kernels_at_last_stop_ = threads_.running_kernels();
    ends_at_last_stop_ = process_.kernels.count_ends();
    const bool is_in_cpp = (reason == StopReason::breakpoint || reason == StopReason::step) &&
                           view.frame().language == core::Language::native && !view.gpu;
    if (is_in_cpp && !kernels_at_last_stop_.empty())
        context_.listener(Message{"A kernel has not ended, so the GPU's memory may not have its results yet.\n"});
}

void Attachment::on_warning(std::string_view words) {
    // cuda-gdb 13.2 says this when it has waited a while for a driver that we have not given it.
    if (core::contains(words, "Failed to attach in time") && !driver_) return;
    if (!words.starts_with("fatal: ")) return warnings_.pass_on(core::trim(words));
    // cuda-gdb has killed the program, and reports no stop for that.
    throw core::FatalError(
        core::error("debugger.gave-up", fmt::format("cuda-gdb ended the program: {}", core::trim(words)),
                    "check that the program can use the GPU; for host code alone, use `--debugger gdb`"));
}

// After an exec the debugger lets go, and under `run` the new program's start-up hook asks for another.
void Attachment::on_end(const Stop& stop) {
    state_ = State::ended;
    warnings_.tell_of_repeats();
    if (!process_.has_runtime)
        context_.listener(Message{fmt::format("Process {} {}.\n", core::number(pid()), stop.detail)});
}

bool Attachment::has_died() const { return process_.target.is_alive() && !core::has_thread_held_by_debugger(pid()); }

}  // namespace pycudadbg::gdb
