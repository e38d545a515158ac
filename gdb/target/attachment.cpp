#include "gdb/target/attachment.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/crash/crash_causes.hpp"
#include "core/cuda/cuda_names.hpp"
#include "core/process/proc.hpp"
#include "core/python/thread_names.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

void configure(MiClient& debugger) {
    for (const char* command : {
             "handle SIGSTOP stop nopass",
             "handle SIGTSTP nostop noprint nopass",  // The launcher gets this too, and acts on it.
             "catch exec",
             "set print frame-arguments none",
             "set print thread-events off",
             "set print static-members off",
             "set width unlimited",
             "set code-cache off",  // We write traps behind its back.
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

Attachment::Attachment(const AttachmentContext& context, ProcessParts& process)
    : context_(context),
      target_(process.target),
      pid_(target_.live_pid()),
      libraries_(process.libraries),
      process_(process),
      driver_(context.debuggers.program().is_cuda && context.may_use_gpu
                  ? driver_in_use(pid_, libraries_, context.folder)
                  : std::nullopt),
      own_debugger_(context.debuggers.start_for(pid_, driver_ ? driver_->first_commands : std::vector<std::string>{},
                                                process.tracer)),
      threads_(debugger_),
      symbols_(debugger_, libraries_, context.breakpoints, context.user_code, context.folder, context.may_use_gpu),
      warnings_(debugger_.program().path.filename(), context.listener),
      fence_(debugger_, libraries_, pid_, context.folder.reserve("gpu-page")),
      conditions_(debugger_, symbols_, libraries_, target_, fence_, warnings_),
      sites_(debugger_, context.breakpoints, libraries_, context.user_code, conditions_, context.listener),
      stacks_(debugger_, threads_, symbols_, libraries_, context.user_code, target_, context.blocking),
      focus_(target_, context.label, threads_, stacks_, symbols_),
      interrupter_(debugger_, pid_),
      agent_(process.agent),
      safe_points_(debugger_, threads_, stacks_, libraries_, agent_, pid_),
      traps_(debugger_, process.patches),
      stepper_(debugger_, threads_, agent_, safe_points_, traps_),
      requests_(
          {context.loop, debugger_, threads_, stacks_, agent_, sites_, safe_points_, interrupter_, context.listener},
          pid_, [this](const MiRecord& record) { return may_pass_in_expression(record); }),
      values_(debugger_, focus_, stacks_, symbols_, libraries_, requests_, fence_, context.folder),
      guard_(debugger_, context.folder),
      glue_kernels_(libraries_, context.user_code, context.breakpoints) {}

protocol::Answer Attachment::meet_libraries() {
    configure(debugger_);
    libraries_.discover();
    if (driver_) {
        symbols_.adopt(driver_->library);
        if (const auto refusal = explain_refused_gpu(debugger_.words_at_attach())) context_.listener(*refusal);
    }
    if (const auto problem = target_.gpu_core().empty() ? stacks_.find_python() : std::nullopt)
        context_.listener(*problem);

    auto answer = protocol::Answer::proceed;
    for (const auto& library : libraries_.loaded()) answer = std::max(answer, symbols_.library_opened(library));
    apply_breakpoints();
    return answer;
}

void Attachment::take_over(std::deque<core::RuntimeReport>& reports, std::optional<StopCause> stop) {
    consult_call_log();
    owed_answer_ = meet_libraries();
    // Without the audit library, nothing else would tell us of libraries.
    if (!process_.has_runtime || !core::environment_of(pid_).has("LD_AUDIT"))
        loader_watch_.emplace(debugger_, libraries_, symbols_);
    for (const auto& [number, count] : process_.ignore_counts) {
        if (context_.breakpoints.all().contains(number)) sites_.ignore(number, count);
    }
    process_.ignore_counts.clear();
    for (const core::RuntimeReport& report : std::exchange(reports, {})) on_report(report);
    if (stop) process_.lost_at.reset();
    if (stop && stop->reason == StopReason::entry) return announce(std::move(*stop));
    if (stop) return show_interrupted(std::nullopt, std::move(stop->detail));
    safe_points_.arm_if_due();
    debugger_.resume(first_resume());
    process_.lost_at.reset();
    state_ = State::running;
}

// `continue` takes the selected thread past a breakpoint that it is at. That is right for the stop that the last
// debugger told of, which might otherwise kill each one in turn, but not for a thread that has come to one since.
std::string Attachment::first_resume() {
    if (!process_.lost_at) return "-exec-continue";
    const auto threads = threads_.all();
    const auto pc_of = [&](ThreadNumber thread) {
        return core::Address{threads_.registers(thread)[processor::program_counter]};
    };
    if (*process_.lost_at && std::ranges::find(threads, *process_.lost_at, pc_of) != threads.end())
        return "-exec-continue";
    const core::Address pc = pc_of(threads.at(0));
    const bool is_at_breakpoint = std::ranges::count(debugger_.breakpoint_addresses(), pc) > 0;
    return is_at_breakpoint ? fmt::format("-exec-jump *{:#x}", pc.value) : "-exec-continue";
}

// If the debugger fails at this, the tracer does it.
void Attachment::detach() {
    try {
        if (state_ != State::ended) stop_for_good();
        if (state_ != State::ended) debugger_.try_execute("-target-detach");
    } catch (const core::Error&) {
        process_.patches.restore();
    }
    state_ = State::ended;
}

void Attachment::abandon() {
    if (!process_.lost_at) process_.lost_at = debugger_.is_running() ? core::Address{} : stop_address_;
    process_.ignore_counts.merge(sites_.abandon());
    process_.patches.restore();
    agent_.on_debugger_lost();
}

void Attachment::stop_for_good() {
    if (debugger_.is_running()) interrupter_.interrupt();
    while (debugger_.is_running() || interrupter_.has_signal_under_way()) {
        if (!debugger_.is_running()) {
            debugger_.try_execute("-break-delete");
            interrupter_.freeze();  // The one under way may have been discarded.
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

bool Attachment::has_news() const { return debugger_.has_news() || (state_ == State::stopped && has_died()); }

void Attachment::advance() {
    state_ = state();
    try {
        while (state_ != State::ended) {
            const auto record = debugger_.next_record();
            if (!record) break;
            on_record(*record);
        }
    } catch (const DebuggerLost&) {
        throw;
    } catch (const core::RequestError& problem) {
        // A program that is killed takes the debugger's commands down with it. Otherwise it is
        // stopped, and what to do about that is the user's choice.
        state_ = State::stopped;
        if (!has_died() && !debugger_.is_running()) {
            context_.listener(problem.finding());
            announce({StopReason::interrupt});
        }
    }
    if (state_ == State::stopped && has_died()) {
        debugger_.try_execute("-list-features");  // It looks the same if the tracer has died; then this fails.
        state_ = State::ended;
    }
}

void Attachment::on_report(const core::RuntimeReport& report) {
    if (report.topic == protocol::Topic::agent_offered || report.topic == protocol::Topic::agent_asks)
        return agent_.on_report(report);
    const protocol::Answer answer = answer_to(report);
    report.answer(std::max(answer, std::exchange(owed_answer_, protocol::Answer::proceed)));
}

protocol::Answer Attachment::answer_to(const core::RuntimeReport& report) {
    switch (report.topic) {
        case protocol::Topic::library_opened:
        case protocol::Topic::library_closed: return on_library(report);
        case protocol::Topic::call_log_offered: return on_call_log_offered(report);
        case protocol::Topic::cuda_error: return on_cuda_error(report);
        case protocol::Topic::sanitizer_error: return on_sanitizer_error(report);
        case protocol::Topic::kernel_met:
            return glue_kernels_.are_launched_from({report.address}) ? protocol::Answer::glue_kernel
                                                                     : protocol::Answer::proceed;
        case protocol::Topic::crashed: has_seen_coming_signal_ = last_fault_.has_value(); [[fallthrough]];
        default: return protocol::Answer::proceed;
    }
}

protocol::Answer Attachment::on_call_log_offered(const core::RuntimeReport& report) {
    using Errors = call_log::Settings::Errors;
    const call_log::Settings settings{
        .records_launches = true,
        .blocks_launches = context_.blocking == Blocking::by_interposer,
        .reported_errors = context_.breakpoints.filters().cuda_errors ? Errors::all : Errors::faults};
    call_log_ = core::CallLogReader::accept(report, settings, context_.listener);
    consult_call_log();
    choose_launches_to_block();
    return protocol::Answer::proceed;
}

void Attachment::consult_call_log() {
    if (call_log_)
        stacks_.consult([this](const core::KernelIdentity& kernel) { return core::attribute(*call_log_, kernel); },
                        call_log_.get());
}

void Attachment::choose_launches_to_block() {
    if (call_log_) call_log_->raw().blocks_glue_kernels = glue_kernels_.must_block(stepper_.thread().has_value());
}

protocol::Answer Attachment::on_cuda_error(const core::RuntimeReport& report) {
    if (report.address == call_log::cuda_out_of_resources && !std::exchange(has_explained_failed_launch_, true)) {
        if (const auto finding = explain_lack_of_resources(libraries_.loaded(), context_.user_code))
            context_.listener(*finding);
    }
    if (!call_log_ || !context_.breakpoints.filters().cuda_errors || is_serving_user())
        return protocol::Answer::proceed;
    reported_stops_[report.thread] = {.reason = StopReason::cuda_error,
                                      .detail = fmt::format("{} returned {}", call_log_->entry_point_name(report.size),
                                                            core::cuda_result_name(static_cast<int>(report.address)))};
    return protocol::Answer::stop;
}

protocol::Answer Attachment::on_sanitizer_error(const core::RuntimeReport& report) {
    if (last_fault_ || is_serving_user()) return protocol::Answer::proceed;  // The signal that it caught was a stop.
    reported_stops_[report.thread] = {.reason = StopReason::exception,
                                      .detail = core::describe_sanitizer_error(*target_.memory(), {report.address})};
    return protocol::Answer::stop;
}

protocol::Answer Attachment::on_library(const core::RuntimeReport& report) {
    // From gdb 15, a stop that overtakes the end of a thread that is being stepped makes the next `continue` hang.
    if (stepper_.thread()) core::wait_until_collected(focus_.view().os_thread, std::chrono::milliseconds(500));
    if (report.topic == protocol::Topic::library_closed) {
        const auto library = libraries_.remove(report.address);
        return library ? symbols_.library_closed(library) : protocol::Answer::proceed;
    }
    const auto library = libraries_.add(report.library, report.address);
    if (!library) return protocol::Answer::proceed;
    const bool needs_traps = traps_.is_armed() && library->debug_info() != nullptr && context_.user_code.owns(*library);
    const bool changes_conditions = library->is_gpu_driver() && sites_.has_host_code();
    return std::max(symbols_.library_opened(library),
                    needs_traps || changes_conditions ? protocol::Answer::stop : protocol::Answer::proceed);
}

void Attachment::resume() {
    require_alive();
    stepper_.cancel();
    choose_launches_to_block();
    safe_points_.arm_if_due();
    stacks_.release();
    focus_.restore_for_resume();
    context_.listener(Resuming{});
    debugger_.resume();
    state_ = State::running;
}

void Attachment::resume_unless_killed() {
    try {
        resume();
    } catch (const core::RequestError&) {
        if (!has_news()) throw;  // Otherwise advance() will find that it has ended.
    }
}

void Attachment::step(StepKind kind, int count) {
    require_alive();
    // These are for a throw and a returned value, which one step from Python alone cannot meet.
    const auto is_compiled = [](const core::Frame& frame) {
        return frame.user && frame.language != core::Language::python;
    };
    const bool is_in_python = focus_.view().stack.frames.empty() || focus_.frame().language == core::Language::python;
    if (count > 1 || !is_in_python || std::ranges::any_of(focus_.view().stack.frames, is_compiled)) {
        symbols_.load_runtime_libraries();
        values_.load_pretty_printers();
    }
    focus_.make_host_frames_selectable();
    stepper_.plan(kind, count, focus_.view());
    choose_launches_to_block();
    context_.listener(Resuming{});
    stepper_.set_off(focus_.view());
    stacks_.release();
    state_ = State::running;
}

void Attachment::apply_breakpoints() {
    symbols_.sync();
    sites_.sync();
    agent_.sync();
    choose_launches_to_block();
}

std::vector<ThreadSummary> Attachment::list_threads() {
    std::vector<ThreadSummary> summaries;
    if (!target_.gpu_core().empty()) return summaries;
    const Stacks::Snapshot now = stacks_.snapshot(HostFrames::outline);
    const auto names = python_thread_names();
    for (auto [thread, identity] : threads_.identities()) {
        if (names.contains(identity.id)) identity.name = names.at(identity.id);
        const core::Stack stack = stacks_.of(thread, now);
        ThreadSummary& summary = summaries.emplace_back(ThreadSummary{thread, identity, {}});
        if (!stack.frames.empty()) summary.frame = stack.frames[core::first_user_frame(stack)];
    }
    return summaries;
}

std::map<core::OsThreadId, std::string> Attachment::python_thread_names() const {
    if (!stacks_.python()) return {};
    return core::read_thread_names(*stacks_.python(), *target_.memory());
}

std::vector<LibrarySummary> Attachment::list_libraries() const {
    std::vector<LibrarySummary> summaries;
    for (const auto& library : libraries_.loaded()) {
        if (!library->is_runtime()) summaries.push_back({library, symbols_.has_symbols_of(library)});
    }
    return summaries;
}

std::vector<View> Attachment::running_kernels() {
    std::vector<View> views;
    for (const int kernel : threads_.running_kernels()) {
        const auto gpu = threads_.select_kernel(kernel);
        if (!gpu) continue;
        focus_.start_at(focus_.view().thread, gpu);
        views.push_back(focus_.view());
    }
    return views;
}

std::vector<std::string> Attachment::complete(std::string_view line) {
    symbols_.load_users_libraries();
    if (!focus_.view().stack.frames.empty()) focus_.activate();
    const Reply reply = debugger_.try_execute("-complete " + mi_quote(line));
    std::vector<std::string> matches;
    for (const MiValue& match : reply.results["matches"].items) matches.push_back(match.text);
    return matches;
}

void Attachment::require_alive() const {
    if (!target_.is_alive())
        throw refusal("this is a core file, so nothing can run", "`bt`, `up`, `print` and `info threads` work");
}

bool Attachment::has_died() const { return target_.is_alive() && !core::contains(core::thread_states(pid_), "t"); }

}  // namespace pycudadbg::gdb
