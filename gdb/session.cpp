#include "gdb/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/process/proc.hpp"
#include "core/text.hpp"
#include "gdb/rescue.hpp"

namespace pycudadbg::gdb {
namespace {

void configure(Debugger& debugger) {
    for (const char* command : {
             "handle SIGSTOP stop nopass",
             "handle SIGTSTP nostop noprint nopass",  // The launcher gets this too, and acts on it.
             "catch exec",
             "set print frame-arguments none",
             "set print thread-events off",
             "set print static-members off",
             "set width unlimited",
             "set backtrace past-main on",
         }) {
        debugger.console(command);
    }
    if (debugger.try_console("set unwind-on-signal on").error)
        debugger.console("set unwindonsignal on");  // Before gdb 15.

    // Kernels that are not loaded yet are all at address 0, and would lend their names to null pointers.
    if (debugger.program().is_cuda) debugger.console("set print symbol off");

    // The program gets its signals as it would alone, and only fatal ones stop it. gdb already passes the
    // rest quietly; of those, cuda-gdb needs SIGURG left as it is.
    std::string passed =
        "SIGHUP SIGINT SIGQUIT SIGTERM SIGPIPE SIGUSR1 SIGUSR2 SIGCONT SIGXCPU SIGXFSZ SIGPWR SIGTTIN SIGTTOU";
    for (int real_time = 32; real_time <= 64; ++real_time) passed += fmt::format(" SIG{}", real_time);
    debugger.console(fmt::format("handle {} nostop noprint pass", passed));
}

bool is_worth_showing(std::string_view warning) {
    static constexpr auto noise = std::to_array<std::string_view>({
        "location number not found",      // gdb 13, at every hit in a PLT entry.
        "sysroot", "dynamic linker",      // After an exec: it is meant to find no files.
        "\t",                             // "19\tfile.cpp: No such file", which we say ourselves.
        "Error in re-setting breakpoint"  // One whose library is not loaded.
    });
    return !warning.empty() && warning != "warning:" && !core::contains_any(warning, noise);
}

ThreadNumber thread_of(const MiValue& stop) { return ThreadNumber{stop["thread-id"].integer().value_or(1)}; }

std::optional<int> breakpoint_of(const MiValue& stop) {
    for (const MiValue* number : {&stop["bkptno"], &stop["wpt"]["number"], &stop["hw-rwpt"]["number"],
                                  &stop["hw-awpt"]["number"], &stop["wpnum"]}) {
        if (!number->empty()) return number->integer();
    }
    return std::nullopt;
}

std::string watched_change(const MiValue& stop) {
    if (!stop["wpnum"].empty()) return "its variable has gone out of scope";
    const MiValue& value = stop["value"];
    if (value["old"].empty()) return value["value"].text + value["new"].text;
    return fmt::format("{} became {}", value["old"].text, value["new"].text);
}

}  // namespace

Session::Session(const SessionContext& context, core::ProcessId pid)
    : context_(context),
      pid_(pid),
      libraries_(pid, context.twins),
      driver_(context.debugger.program.is_cuda ? driver_in_use(pid, libraries_, context.folder) : std::nullopt),
      debugger_(context.loop, context.debugger, pid, context.log,
                driver_ ? std::vector{driver_->command} : std::vector<std::string>{}),
      threads_(debugger_),
      symbols_(debugger_, libraries_, context.breakpoints, context.user_code, context.folder),
      bindings_(debugger_, context.breakpoints, libraries_, context.user_code, context.listener),
      stacks_(debugger_, threads_, symbols_, libraries_, context.user_code, pid, context.launches_block),
      focus_(pid, threads_, stacks_, symbols_),
      stepper_(debugger_, threads_),
      values_(debugger_, focus_, symbols_, libraries_),
      interrupter_(debugger_, pid) {}

protocol::Answer Session::meet_libraries() {
    configure(debugger_);
    libraries_.discover();
    if (driver_) symbols_.adopt(*driver_);
    if (const auto problem = stacks_.find_python()) context_.listener(*problem);

    auto answer = protocol::Answer::proceed;
    for (const auto& library : libraries_.loaded()) answer = std::max(answer, symbols_.library_opened(library));
    apply_breakpoints();
    return answer;
}

void Session::begin(const core::RuntimeReport& start, bool stop_at_entry) {
    start.answer(meet_libraries());
    if (stop_at_entry) {
        announce({focus_.view(), StopReason::entry});
    } else {
        resume();
    }
}

void Session::join(bool stays_stopped) {
    meet_libraries();
    loader_watch_.emplace(debugger_, libraries_, symbols_);
    if (stays_stopped) {
        show_interrupted(std::nullopt, fmt::format("attached to process {}", core::number(pid_)));
    } else {
        resume();
    }
}

void Session::detach() {
    try {
        if (state_ != State::ended) stop_for_good();
        if (state_ != State::ended) {
            // A fork that the debugger has not heard of yet has a copy of the breakpoints, and would be let go with
            // them.
            for (const core::ProcessId child : core::descendants_of(pid_)) {
                if (core::tracer_of(child) == core::tracer_of(pid_))
                    remove_abandoned_breakpoints(child, symbols_.libraries_given());
            }
            debugger_.try_execute("-target-detach");
        }
    } catch (const core::Failure&) {
        // Unless it is lost, the debugger detaches as it ends.
    }
    state_ = State::ended;
    if (debugger_.is_lost()) remove_abandoned_breakpoints(pid_, symbols_.libraries_given());
}

void Session::stop_for_good() {
    if (debugger_.is_running()) interrupter_.interrupt();
    while (debugger_.is_running() || interrupter_.has_signal_under_way()) {
        if (!debugger_.is_running()) {
            debugger_.try_execute("-break-delete");
            debugger_.execute("-exec-continue");
        }
        const auto record = debugger_.next_record();
        if (!record) {
            context_.loop.run_once();
        } else if (record->results["reason"].text.starts_with("exited")) {
            state_ = State::ended;
            return;
        } else if (record->results["signal-name"].text == "SIGSTOP") {
            interrupter_.take_signal();
        }
    }
}

bool Session::has_news() const { return debugger_.has_news() || (state_ == State::stopped && has_died()); }

void Session::advance() {
    try {
        while (state_ != State::ended) {
            const auto record = debugger_.next_record();
            if (!record) break;
            on_record(*record);
        }
    } catch (const core::Refusal& problem) {
        // A program that is killed takes the debugger's commands down with it. Otherwise it is
        // stopped, and what to do about that is the user's choice.
        state_ = State::stopped;
        if (!has_died()) {
            context_.listener(problem.finding());
            announce({focus_.view(), StopReason::interrupt});
        }
    }
    if (state_ == State::stopped && has_died()) {
        debugger_.try_execute("-list-features");  // It looks the same if the debugger has died; then this fails.
        state_ = State::ended;
    }
}

protocol::Answer Session::on_library(const core::RuntimeReport& report) {
    // From gdb 15, a stop that overtakes the end of a thread that is being stepped makes the next `continue` hang.
    if (stepper_.thread()) core::wait_until_collected(focus_.view().os_thread, std::chrono::milliseconds(500));
    if (report.topic == protocol::Topic::library_closed) {
        const auto library = libraries_.remove(report.load_bias);
        return library ? symbols_.library_closed(library) : protocol::Answer::proceed;
    }
    const auto library = libraries_.add(report.library, report.load_bias);
    return library ? symbols_.library_opened(library) : protocol::Answer::proceed;
}

void Session::resume() {
    stepper_.cancel();
    focus_.restore_for_resume();
    context_.listener(Resuming{});
    debugger_.execute("-exec-continue");
    state_ = State::running;
}

void Session::step(StepKind kind, int count) {
    symbols_.load_runtime_libraries();
    stepper_.plan(kind, count, focus_.view());
    values_.load_pretty_printers();
    context_.listener(Resuming{});
    stepper_.set_off(focus_.view());
    state_ = State::running;
}

void Session::run_until(std::string_view command) {
    pass_through(command);
    if (state_ == State::running) stepper_.follow(command, focus_.view());
}

void Session::apply_breakpoints() {
    symbols_.catch_up();
    bindings_.catch_up();
}

std::vector<ThreadSummary> Session::list_threads() {
    std::vector<ThreadSummary> summaries;
    for (const ThreadNumber thread : threads_.all()) {
        const core::Stack stack = stacks_.of(thread);
        ThreadSummary& summary = summaries.emplace_back(ThreadSummary{thread, threads_.identity(thread), {}});
        if (!stack.frames.empty()) summary.frame = stack.frames[core::first_user_frame(stack)];
    }
    return summaries;
}

std::vector<View> Session::running_kernels() {
    std::vector<View> views;
    for (const int kernel : threads_.running_kernels()) {
        const auto gpu = threads_.select_kernel(kernel);
        if (!gpu) continue;
        look_at(focus_.view().thread, gpu);
        views.push_back(focus_.view());
    }
    return views;
}

std::vector<std::string> Session::complete(std::string_view line) {
    if (!focus_.view().stack.frames.empty()) focus_.activate();
    const Reply reply = debugger_.try_execute("-complete " + mi_quote(line));
    std::vector<std::string> matches;
    for (const MiValue& match : reply.results["matches"].items) matches.push_back(match.text);
    return matches;
}

void Session::pass_through(std::string_view command) {
    symbols_.load_runtime_libraries();
    values_.load_pretty_printers();
    stacks_.prepare_all_threads();
    if (!focus_.view().stack.frames.empty()) focus_.activate();

    const Reply reply = debugger_.console_for_user(command);
    std::string changes;
    for (const MiRecord& notification : reply.notifications) {
        if (notification.text == "breakpoint-created") {
            changes += fmt::format("Set {}.\n", describe(bindings_.adopt(notification.results["bkpt"], command)));
        } else if (notification.text == "breakpoint-deleted") {
            const auto deleted = bindings_.forget(notification.results["id"].integer().value_or(0));
            if (deleted) changes += fmt::format("Deleted {}.\n", describe(*deleted));
        }
    }
    // The debugger's own words would give breakpoints its numbers, which are not ours.
    if (!changes.empty() || !reply.output.empty()) context_.listener(Message{changes.empty() ? reply.output : changes});

    if (debugger_.is_running()) {
        context_.listener(Resuming{});
        state_ = State::running;
    } else {
        focus_.refresh();
    }
}

void Session::on_record(const MiRecord& record) {
    if (record.kind == MiRecord::Kind::execution) {
        on_stop(record.results);
    } else if (record.kind == MiRecord::Kind::notification) {
        bindings_.observe(record.results["bkpt"]);
    } else if (record.text.starts_with("fatal: ")) {
        // cuda-gdb has killed the program, and reports no stop for that.
        throw core::Failure(
            core::error("debugger.gave-up", fmt::format("cuda-gdb ended the program: {}", core::trim(record.text)),
                        "check that the program can use the GPU; for host code alone, use `--debugger gdb`"));
    } else if (const auto text = core::trim(record.text); is_worth_showing(text)) {
        context_.listener(Message{fmt::format("{}: {}\n", debugger_.program().path.filename().string(), text)});
        if (const auto finding = explain_failed_launch(text, libraries_.loaded(), context_.user_code))
            context_.listener(*finding);
    }
}

void Session::on_stop(const MiValue& stop) {
    const std::string& reason = stop["reason"].text;
    if (reason.starts_with("exited") || reason == "exec") {
        on_exit(stop);
    } else if (std::exchange(is_greeting_driver_, false) && reason == "end-stepping-range") {
        go_on_quietly();
    } else if (reason == "thread-exited") {
        threads_.select(threads_.all().at(0));
        go_on_quietly();
    } else if (is_gpu_fault(stop)) {
        on_gpu_fault(stop);
    } else if (reason == "signal-received") {
        on_signal(stop);
    } else if (const auto number = breakpoint_of(stop)) {
        on_breakpoint(stop, *number);
    } else {
        on_step(stop);
    }
}

// After an exec the debugger lets go, and under `run` the new program's start-up hook asks for another.
void Session::on_exit(const MiValue& stop) {
    state_ = State::ended;
    if (!loader_watch_) return;
    const std::string& signal = stop["signal-name"].text;
    const std::string fate = stop["reason"].text == "exec" ? "has become another program, and runs on"
                             : signal.empty()
                                 ? core::describe({core::parse_number<int>(stop["exit-code"].text, 8).value_or(0)})
                                 : "was killed by " + signal;
    context_.listener(Message{fmt::format("Process {} {}.\n", core::number(pid_), fate)});
}

void Session::show_interrupted(const std::optional<GpuThread>& gpu, std::string detail) {
    // Which thread took the signal is chance.
    const ThreadNumber thread = stepper_.thread().value_or(threads_.all().at(0));
    look_at(thread, gpu ? gpu : threads_.select_running_kernel());
    announce({focus_.view(), StopReason::interrupt, {}, {}, std::move(detail)});
}

void Session::on_signal(const MiValue& stop) {
    const std::string& signal = stop["signal-name"].text;
    if (state_ == State::stopped) {
        // In a function that `print` called, and has unwound.
        if (signal == "SIGSTOP") interrupter_.take_signal();
        return;
    }
    if (is_runtime_trap(stop)) {
        apply_breakpoints();
        return go_on_quietly();
    }
    if (signal == "SIGSTOP") {
        if (!interrupter_.take_signal()) return go_on_quietly();
        return show_interrupted(gpu_thread_in(stop));
    }

    look_at(thread_of(stop), gpu_thread_in(stop));
    // faulthandler and PyTorch's workers handle a fault by raising it again.
    const auto& frames = focus_.view().stack.frames;
    const bool was_sent =
        core::parse_number<int>(debugger_.evaluate("$_siginfo.si_code").value_or("")).value_or(1) <= 0;
    if (was_sent && last_fault_ && last_fault_->signal == signal &&
        std::ranges::count(frames, last_fault_->pc, &core::Frame::pc) > 0) {
        stepper_.cancel();
        return go_on_quietly();
    }
    if (signal != "SIGTRAP") last_fault_ = {signal, stop["frame"]["addr"].address()};
    announce({focus_.view(), StopReason::signal, {}, signal, stop["signal-meaning"].text});
}

void Session::on_gpu_fault(const MiValue& stop) {
    const auto gpu = gpu_thread_in(stop);
    std::optional<core::Frame> culprit;
    if (gpu && !stop["pc"].empty()) {
        const Reply line = debugger_.try_console(fmt::format("info line *{:#x}", stop["pc"].address().value));
        culprit = faulting_frame(stop, line.output);
    }
    look_at(thread_of(stop), gpu);
    if (culprit) focus_.blame(std::move(*culprit));
    announce({focus_.view(), StopReason::cuda_fault, {}, stop["signal-name"].text, stop["signal-meaning"].text});
}

void Session::on_breakpoint(const MiValue& stop, int debugger_number) {
    if (loader_watch_ && loader_watch_->owns(debugger_number)) {
        is_greeting_driver_ = loader_watch_->catch_up();
        apply_breakpoints();
        // cuda-gdb greets the driver at the stop after the one that loaded its symbols.
        if (is_greeting_driver_) return static_cast<void>(debugger_.execute("-exec-step-instruction"));
        return go_on_quietly();
    }
    const auto number = bindings_.take_hit(debugger_number, stop["frame"]);
    if (!number) return go_on_quietly();
    look_at(thread_of(stop), gpu_thread_in(stop));
    announce({focus_.view(), StopReason::breakpoint, number, {}, watched_change(stop)});
}

void Session::on_step(const MiValue& stop) {
    if (!stop["return-value"].empty() && stepper_.is_finishing_origin()) returned_value_ = stop["return-value"].text;
    look_at(thread_of(stop), gpu_thread_in(stop));
    if (stepper_.carry_on(focus_.view())) return;
    const std::string detail = returned_value_.empty() ? "" : fmt::format("returned {}", Values::bare(returned_value_));
    announce({focus_.view(), StopReason::step, {}, {}, detail});
}

void Session::look_at(ThreadNumber thread, const std::optional<GpuThread>& gpu) {
    symbols_.load_users_libraries();
    focus_.start_at(thread, gpu);
}

void Session::go_on_quietly() {
    if (const auto thread = stepper_.thread(); thread && has_ended(*thread)) {
        context_.listener(Message{fmt::format("Thread {} has ended, and its step with it.\n", core::number(*thread))});
        stepper_.cancel();
    }
    if (const auto thread = stepper_.thread()) {
        look_at(*thread, std::nullopt);
        if (!stepper_.set_off(focus_.view())) announce({focus_.view(), StopReason::step});
    } else {
        debugger_.execute("-exec-continue");
    }
}

void Session::announce(const Stopped& stopped) {
    state_ = State::stopped;
    stepper_.cancel();
    interrupter_.settle();
    returned_value_.clear();
    context_.listener(stopped);
    apply_breakpoints();
}

bool Session::is_runtime_trap(const MiValue& stop) const {
    const auto library = libraries_.at(stop["frame"]["addr"].address());
    return stop["signal-name"].text == "SIGTRAP" && library && library->is_runtime();
}

// cuda-gdb can still list a thread that has ended, and if that is selected it fails every later command.
bool Session::has_ended(ThreadNumber thread) {
    const View& view = focus_.view();
    const bool is_gone = view.thread == thread &&
                         !core::status_field(core::ProcessId{core::number(view.os_thread)}, "State").starts_with('t');
    return is_gone || std::ranges::count(threads_.all(), thread) == 0;
}

bool Session::has_died() const { return !core::contains(core::thread_states(pid_), "t"); }

}  // namespace pycudadbg::gdb
