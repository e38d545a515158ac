// What an Attachment makes of the debugger's stops: which to show, and which to go on from.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/binary/function_name.hpp"
#include "core/crash/crash_causes.hpp"
#include "core/cuda/gpu_signals.hpp"
#include "core/process/proc.hpp"
#include "core/util/text.hpp"
#include "gdb/target/attachment.hpp"

namespace pycudadbg::gdb {
namespace {

ThreadNumber thread_of(const MiValue& stop) { return ThreadNumber{stop["thread-id"].integer().value_or(1)}; }

std::string watched_change(const MiValue& stop) {
    if (!stop["wpnum"].empty()) return "its variable has gone out of scope";
    const MiValue& value = stop["value"];
    if (value["old"].empty()) return value["value"].text + value["new"].text;
    return fmt::format("{} became {}", value["old"].text, value["new"].text);
}

// Where a line starts with an inlined call, gdb 18 stops inside that, and gives it the line of its caller.
std::size_t frame_that_has_the_line(const View& view) {
    const auto& frames = view.stack.frames;
    const auto is_on_callers_line = [](const core::Frame& call, const core::Frame& caller) {
        return call.language == core::Language::native && caller.language == call.language && call.line > 0 &&
               call.extent == caller.extent && call.line == caller.line && call.file == caller.file;
    };
    std::size_t index = view.selected;
    while (index + 1 < frames.size() && is_on_callers_line(frames[index], frames[index + 1])) ++index;
    return index;
}

}  // namespace

void Attachment::on_record(const MiRecord& record) {
    if (record.kind == MiRecord::Kind::execution) {
        on_stop(record.results);
    } else if (record.kind == MiRecord::Kind::notification) {
        sites_.observe(record.results["bkpt"]);
    } else if (record.text.starts_with("fatal: ")) {
        // cuda-gdb has killed the program, and reports no stop for that.
        throw core::FatalError(
            core::error("debugger.gave-up", fmt::format("cuda-gdb ended the program: {}", core::trim(record.text)),
                        "check that the program can use the GPU; for host code alone, use `--debugger gdb`"));
    } else {
        warnings_.pass_on(core::trim(record.text));
    }
}

void Attachment::on_stop(const MiValue& stop) {
    const std::string& reason = stop["reason"].text;
    if (reason.starts_with("exited") || reason == "exec") return on_exit(stop);
    traps_.lift();
    stop_address_ = stop["frame"]["addr"].address();
    if (reason == "not-resumed") throw refusal("the debugger could not let the program go on: " + stop["msg"].text);
    if (std::exchange(is_greeting_driver_, false) && reason == "end-stepping-range") {
        auto_continue();
    } else if (reason == "thread-exited") {
        threads_.select(threads_.all().at(0));
        auto_continue();
    } else if (is_gpu_fault(stop)) {
        on_gpu_fault(stop);
    } else if (stop["signal-name"].text == "CUDA API ERROR") {
        focus_.start_at(thread_of(stop), std::nullopt);
        announce({StopReason::cuda_error, {}, {}, stop["signal-meaning"].text});
    } else if (reason == "signal-received") {
        on_signal(stop);
    } else if (const auto number = breakpoint_of(stop)) {
        on_breakpoint(stop, *number);
    } else if (stepper_.awaits_kernel() && gpu_thread_in(stop)) {
        focus_.start_at(thread_of(stop), gpu_thread_in(stop));
        end_step_unless(stepper_.on_arrival(focus_.view()));
    } else {
        on_step(stop);
    }
}

// After an exec the debugger lets go, and under `run` the new program's start-up hook asks for another.
void Attachment::on_exit(const MiValue& stop) {
    state_ = State::ended;
    warnings_.tell_of_repeats();
    if (process_.has_runtime) return;
    const std::string& signal = stop["signal-name"].text;
    const std::string fate = stop["reason"].text == "exec" ? "has become another program, and runs on"
                             : signal.empty()
                                 ? core::describe({core::parse_number<int>(stop["exit-code"].text, 8).value_or(0)})
                                 : "was killed by " + signal;
    context_.listener(Message{fmt::format("Process {} {}.\n", core::number(pid_), fate)});
}

void Attachment::show_interrupted(const std::optional<GpuThread>& gpu, std::string detail) {
    // Which thread took the signal is chance.
    const ThreadNumber thread = stepper_.thread().value_or(threads_.all().at(0));
    focus_.start_at(thread, gpu ? gpu : threads_.select_running_kernel());
    announce({StopReason::interrupt, {}, {}, std::move(detail)});
}

void Attachment::on_signal(const MiValue& stop) {
    const std::string& signal = stop["signal-name"].text;
    if (state_ == State::stopped) {
        // In a function that `print` called, and has unwound.
        if (signal == "SIGSTOP") interrupter_.take_signal();
        return interrupter_.settle();
    }
    if (is_runtime_trap(stop)) {
        const ThreadNumber thread = thread_of(stop);
        const core::OsThreadId id = threads_.identity(thread).id;
        if (auto python = agent_.take_stop(id)) return on_python_stop(thread, std::move(*python));
        auto reported = reported_stops_.extract(id);
        if (reported &&
            (reported.mapped().reason != StopReason::cuda_error || context_.breakpoints.filters().cuda_errors)) {
            focus_.start_at(thread, std::nullopt);
            return announce(std::move(reported.mapped()));
        }
        apply_breakpoints();
        return auto_continue();
    }
    if (const auto trap = traps_.hit_before(stop["frame"]["addr"].address()); trap && signal == "SIGTRAP") {
        threads_.jump(thread_of(stop), *trap);
        return on_entry_trap(thread_of(stop), *trap);
    }
    if (signal == "SIGSTOP") {
        if (interrupter_.take_signal()) return show_interrupted(gpu_thread_in(stop));
        apply_breakpoints();
        return auto_continue();
    }

    if (std::exchange(has_seen_coming_signal_, false)) {
        stepper_.cancel();
        return auto_continue();
    }
    focus_.start_at(thread_of(stop), gpu_thread_in(stop));
    // faulthandler and PyTorch's workers handle a fault by raising it again.
    const auto& frames = focus_.view().stack.frames;
    const bool was_sent = debugger_.evaluate_as<int>("$_siginfo.si_code").value_or(1) <= 0;
    if (was_sent && last_fault_ && last_fault_->signal == signal &&
        std::ranges::count(frames, last_fault_->pc, &core::Frame::pc) > 0) {
        stepper_.cancel();
        return auto_continue();
    }
    if (signal != "SIGTRAP") last_fault_ = {signal, stop["frame"]["addr"].address()};
    announce({StopReason::signal, {}, signal, meaning_of_signal(stop)});
}

std::string Attachment::meaning_of_signal(const MiValue& stop) {
    const std::string& meaning = stop["signal-meaning"].text;
    if (stop["signal-name"].text != "SIGSEGV" || focus_.view().stack.frames.empty()) return meaning;
    const auto address = debugger_.evaluate_as<std::uint64_t>("(unsigned long)$_siginfo._sifields._sigfault.si_addr");
    const auto& frames = focus_.view().stack.frames;
    const auto native = std::ranges::find(frames, core::Language::native, &core::Frame::language);
    const bool is_overflow =
        native != frames.end() && core::is_stack_overflow(pid_, {address.value_or(0)}, native->extent);
    return is_overflow ? meaning + std::string(core::stack_overflow_note) : meaning;
}

void Attachment::on_gpu_fault(const MiValue& stop) {
    // cuda-gdb would let the program go on as if the assert had held.
    if (call_log_ && stop["signal-name"].text == core::assert_signal)
        call_log_->raw().true_fault_result = call_log::cuda_assert;
    if (!context_.breakpoints.filters().gpu_faults) {
        context_.listener(Message{fmt::format("GPU fault: {}\n", stop["signal-meaning"].text)});
        stepper_.cancel();
        return auto_continue();
    }
    const auto gpu = gpu_thread_in(stop);
    std::optional<core::Frame> culprit;
    if (gpu && !stop["pc"].empty()) {
        const Reply line = debugger_.try_console(fmt::format("info line *{:#x}", stop["pc"].address().value));
        culprit = faulting_frame(stop, line.output);
    }
    focus_.start_at(thread_of(stop), gpu);
    if (culprit) focus_.blame(std::move(*culprit));
    const std::string& signal = stop["signal-name"].text;
    announce({StopReason::cuda_fault, {}, signal, stop["signal-meaning"].text});
    if (gpu && core::blames_whole_warp(signal)) {
        context_.listener(
            Message{fmt::format("The GPU names only the warp. The variables are those of thread ({}), which need not "
                                "be the one that faulted.\n",
                                core::join(gpu->thread, ","))});
    }
}

void Attachment::on_breakpoint(const MiValue& stop, int debugger_number) {
    if (loader_watch_ && loader_watch_->owns(debugger_number)) {
        is_greeting_driver_ = loader_watch_->sync();
        apply_breakpoints();
        // cuda-gdb greets the driver at the stop after the one that loaded its symbols.
        if (is_greeting_driver_) return static_cast<void>(debugger_.execute("-exec-step-instruction"));
        return auto_continue();
    }
    const ThreadNumber thread = thread_of(stop);
    // A deferred stop's thread is no longer the selected one.
    if (!gpu_thread_in(stop)) threads_.select(thread);
    if (const auto hit = sites_.take_hit(debugger_number, stop["frame"])) {
        focus_.start_at(thread, gpu_thread_in(stop));
        on_hit(hit->number, hit->detail + watched_change(stop));
    } else if (stepper_.owns(debugger_number)) {
        focus_.start_at(thread, std::nullopt);
        end_step_unless(stepper_.on_return(focus_.view()));
    } else if (traps_.owns(debugger_number)) {
        on_entry_trap(thread, stop["frame"]["addr"].address());
    } else {
        // It may be one that was used up in another process.
        if (!safe_points_.take_hit(debugger_number, thread) && !gpu_thread_in(stop)) apply_breakpoints();
        auto_continue();
    }
}

void Attachment::on_hit(int number, std::string detail) {
    const auto& all = context_.breakpoints.all();
    // A temporary one has gone by now.
    const Breakpoint breakpoint = all.contains(number) ? all.at(number) : Breakpoint{.location = {}, .hits = 1};
    if (breakpoint.catches_throws) return on_throw();
    if (breakpoint.location.function.empty() && !focus_.view().stack.frames.empty())
        focus_.select_frame(frame_that_has_the_line(focus_.view()));
    const bool counts = breakpoint.hit_condition.is_met_by(breakpoint.hits);
    if (counts && breakpoint.log_message.empty())
        return announce({StopReason::breakpoint, number, {}, std::move(detail)});
    if (counts) context_.listener(Message{values_.interpolate(breakpoint.log_message) + '\n'});
    if (focus_.view().gpu) return resume();
    auto_continue();
}

// Libraries throw and catch among themselves, which is no concern of the user's.
void Attachment::on_throw() {
    const View& view = focus_.view();
    if (!focus_.frame().user || focus_.frame().language != core::Language::native) return auto_continue();
    const core::Address type{threads_.registers(view.thread)[processor::second_argument]};
    announce({StopReason::exception, {}, {}, core::type_name_in(core::ProcessMemory(pid_), type)});
}

void Attachment::on_entry_trap(ThreadNumber thread, core::Address trap) {
    if (traps_.is_armed()) focus_.start_at(thread, std::nullopt);
    if (stepper_.is_followed_into(focus_.view())) return end_step_unless(stepper_.on_trap(focus_.view()));
    traps_.hand_to_debugger(trap);
    auto_continue();
}

void Attachment::on_python_stop(ThreadNumber thread, PythonStop stop) {
    stacks_.hold(thread, std::move(stop.traceback));
    focus_.start_at(thread, std::nullopt);
    if (stop.reason == StopReason::step) return end_step_unless(stepper_.on_arrival(focus_.view()));
    const core::Frame& here = focus_.view().stack.frames.at(0);
    if (stop.reason == StopReason::breakpoint && !here.user) {
        context_.user_code.claim(here.file);
        focus_.start_at(thread, std::nullopt);
    }
    if (stop.breakpoint) return on_hit(*stop.breakpoint, std::move(stop.detail));
    announce({stop.reason, {}, {}, std::move(stop.detail)});
}

// While an expression runs, only the program's end or a fault is a stop.
bool Attachment::may_pass_in_expression(const MiRecord& record) {
    if (record.kind != MiRecord::Kind::execution) {
        on_record(record);
    } else if (is_runtime_trap(record.results)) {
        apply_breakpoints();
    } else {
        return false;
    }
    return true;
}

void Attachment::on_step(const MiValue& stop) {
    const bool has_value = !stop["return-value"].empty() && stepper_.is_finishing_origin();
    if (has_value) returned_value_ = values_.describe_native(stop["gdb-result-var"].text, stop["return-value"].text);
    focus_.start_at(thread_of(stop), gpu_thread_in(stop));
    end_step_unless(stepper_.carry_on(focus_.view()));
}

void Attachment::end_step_unless(bool goes_on) {
    if (goes_on) return stacks_.release();
    if (const core::Address object = agent_.take_returned()) returned_value_ = values_.describe_python(object);
    const auto& frames = focus_.view().stack.frames;
    if (!agent_.injected_call() && !frames.empty() && !frames.front().user &&
        focus_.frame().language == core::Language::python) {
        context_.listener(
            core::as_warning(python_is_not_controlled("the step has ended short of the Python line").finding()));
    }
    announce({StopReason::step, {}, {}, returned_value_.empty() ? "" : "returned " + returned_value_});
}

void Attachment::auto_continue() {
    if (const auto thread = stepper_.thread(); thread && has_ended(*thread)) {
        context_.listener(Message{fmt::format("Thread {} has ended, and its step with it.\n", core::number(*thread))});
        stepper_.cancel();
    }
    if (const auto thread = stepper_.thread()) {
        focus_.start_at(*thread, std::nullopt);
        end_step_unless(stepper_.on_delay(focus_.view()));
    } else {
        safe_points_.arm_if_due();
        stacks_.release();
        debugger_.resume();
    }
}

void Attachment::announce(StopCause cause) {
    state_ = State::stopped;
    stepper_.cancel();
    safe_points_.disarm();
    interrupter_.settle();
    returned_value_.clear();
    warnings_.tell_of_repeats();
    if (has_overtaken_kernel(cause.reason))
        context_.listener(Message{"A kernel has not ended, so the GPU's memory may not have its results yet.\n"});
    context_.listener(Stopped{focus_.view(), std::move(cause)});
    apply_breakpoints();
}

// Python's own expressions wait for the GPU.
bool Attachment::has_overtaken_kernel(StopReason reason) {
    const View& view = focus_.view();
    return (reason == StopReason::breakpoint || reason == StopReason::step) && !view.stack.frames.empty() &&
           focus_.frame().language == core::Language::native && !view.gpu && !threads_.running_kernels().empty();
}

bool Attachment::is_runtime_trap(const MiValue& stop) const {
    const auto library = libraries_.at(stop["frame"]["addr"].address());
    return stop["signal-name"].text == "SIGTRAP" && library && library->is_runtime();
}

// cuda-gdb can still list a thread that has ended, and if that is selected it fails every later command.
bool Attachment::has_ended(ThreadNumber thread) {
    const View& view = focus_.view();
    const bool is_gone = view.thread == thread &&
                         !core::status_field(core::ProcessId{core::number(view.os_thread)}, "State").starts_with('t');
    return is_gone || std::ranges::count(threads_.all(), thread) == 0;
}

}  // namespace pycudadbg::gdb
