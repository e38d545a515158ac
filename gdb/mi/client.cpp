#include "gdb/mi/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "core/ptrace/diagnosis.hpp"
#include "core/util/text.hpp"
#include "gdb/mi/release.hpp"

namespace pycudadbg::gdb {
namespace {

using Awaited = Watchdog::Awaited;
using Kind = MiRecord::Kind;

constexpr std::chrono::seconds exit_grace{2};
constexpr std::size_t last_words_kept = 600;

core::Command command_line(const core::DebuggerProgram& program, const core::Tracer& tracer, core::ProcessId target,
                           const std::vector<std::string>& first_commands) {
    // In our folder, which is what relative paths in debug info and in the user's commands are taken from.
    core::Command command{program.path, {"-nx", "-q", "--interpreter=mi3"}, program.environment, "."};
    tracer.inject_into(command.environment);
    for (const char* setting : {
             // Finding neither the interpreter nor the dynamic loader, it reads no symbols by itself,
             // and does not stop the program at each library load.
             "set sysroot /nonexistent",
             "set auto-solib-add off",
             "set auto-load off",
             "set confirm off",
             // With no executable, gdb crashes on a thread-local variable if it has found this library.
             "set libthread-db-search-path /nonexistent",
         }) {
        command.arguments.insert(command.arguments.end(), {"-iex", setting});
    }
    for (const std::string& line : first_commands) command.arguments.insert(command.arguments.end(), {"-iex", line});
    if (target != core::no_process)
        command.arguments.insert(command.arguments.end(), {"-p", std::to_string(core::number(target))});
    return command;
}

core::Child::Setup setup_for(const DebuggerSettings& settings, const core::Pipe& input, const core::Pipe& output) {
    core::Child::Setup setup{.streams = {{0, input.reader.get()}, {1, output.writer.get()}, {2, output.writer.get()}},
                             .own_session = true};
    if (settings.must_detach) {
        // It must outlive us to take its breakpoints out, and so must not die of writing to nobody.
        setup.ends_with_us = false;
        setup.kept_descriptor = output.reader.get();
    }
    return setup;
}

// Where cuda-gdb keeps copies of the GPU's code; it removes them only if it exits by itself. They cannot go in our
// private folder, as its TMPDIR must be the program's. Which debugger this is may not be known yet.
core::Path scratch_folder(const core::DebuggerProgram& program, core::ProcessId debugger) {
    const std::string parent = program.environment.has("TMPDIR") ? program.environment.get("TMPDIR") : "/tmp";
    return fmt::format("{}/cuda-dbg/{}", parent, core::number(debugger));
}

std::string in_console(std::string_view command) { return "-interpreter-exec console " + mi_quote(command); }

Reply successful(Reply reply) {
    if (reply.error) throw refusal(core::replace_all(*reply.error, "\n", " "));
    return reply;
}

}  // namespace

core::RequestError refusal(std::string cause, std::string remedy) {
    return core::RequestError(core::error("command.failed", std::move(cause), std::move(remedy)));
}

MiClient::MiClient(core::EventLoop& loop, const DebuggerSettings& settings, core::ProcessId target, ExchangeLog& log,
                   const std::vector<std::string>& first_commands, std::shared_ptr<core::Tracer> tracer)
    : loop_(loop),
      settings_(settings),
      log_(log),
      target_(target),
      tracer_(std::move(tracer)),
      child_(command_line(settings.program, *tracer_, target_, first_commands),
             setup_for(settings, commands_, output_)),
      adoption_([this] {
          // gdb tries ptrace on a child of its own, which stays stopped if gdb is killed just then.
          killpg(core::number(child_.pid()), SIGKILL);
          child_.kill_and_wait();
          core::remove_quietly(scratch_folder(settings_.program, child_.pid()));
          settings_.cleanup->release(child_.pid());
      }),
      watchdog_(child_.pid(), target_, settings.patience),
      reading_(loop.on_readable(output_.reader.get(), [this] { read_output(); })),
      ticking_(loop.every(Watchdog::period, [this] { watch_for_hang(); })) {
    settings_.cleanup->adopt(child_.pid(), scratch_folder(program(), child_.pid()));
    commands_.reader = {};
    output_.writer = {};
    if (target_ == core::no_process) return;
    note_attach();
    await_attach();
}

void MiClient::attach(core::ProcessId target) {
    target_ = target;
    watchdog_ = {child_.pid(), target_, settings_.patience};
    note_attach();
    last_words_ += try_execute(fmt::format("-target-attach {}", core::number(target_))).error.value_or("");
    await_attach();
}

void MiClient::note_attach() {
    log_.note(fmt::format("{} (process {}) attaches to process {}", program().path.string(), core::number(child_.pid()),
                          core::number(target_)));
}

// It reads no command until it has attached, or failed to.
void MiClient::await_attach() {
    const Reply threads = try_execute("-thread-list-ids");
    if (threads.results["thread-ids"].empty()) {
        throw core::refused_attach(target_, core::trim(last_words_));
    }
    unasked_.clear();
    words_at_attach_ = std::exchange(last_words_, {});
}

MiClient::~MiClient() {
    if (is_lost()) return;
    // At the end of its input it detaches and tidies up. It is killed if that takes too long.
    commands_.writer = {};
    const auto wait_for_exit = [this] {
        loop_.run_until([this] { return !reading_; }, settings_.must_detach ? settings_.patience : exit_grace);
    };
    if (settings_.must_detach && target_ != core::no_process && (reply_ || is_running_)) {
        child_.signal(SIGCONT);
        make_debugger_let_go(target_, [&] {
            wait_for_exit();
            child_.kill_and_wait();
        });
    } else if (!reply_) {
        wait_for_exit();
    }
}

Reply MiClient::execute(std::string_view command) { return successful(try_execute(command)); }
Reply MiClient::try_execute(std::string_view command) { return exchange(command, Awaited::answer); }
Reply MiClient::console(std::string_view command) { return successful(try_console(command)); }
Reply MiClient::try_console(std::string_view command) { return try_execute(in_console(command)); }

Reply MiClient::console_for_user(std::string_view command) { return successful(try_console_for_user(command)); }
Reply MiClient::try_console_for_user(std::string_view command) {
    return exchange(in_console(command), Awaited::program);
}

std::optional<std::string> MiClient::evaluate(std::string_view expression) {
    const Reply reply = try_execute("-data-evaluate-expression " + mi_quote(expression));
    if (reply.error) return std::nullopt;
    return reply.results["value"].text;
}

int MiClient::insert_breakpoint(core::Address address, std::optional<ThreadNumber> thread) {
    const std::string only = thread ? fmt::format("-p {} ", core::number(*thread)) : "";
    return execute(fmt::format("-break-insert {}*{:#x}", only, address.value))
        .results["bkpt"]["number"]
        .integer()
        .value_or(0);
}

void MiClient::delete_breakpoint(int number) { try_execute(fmt::format("-break-delete {}", number)); }

std::vector<core::Address> MiClient::breakpoint_addresses() {
    const Reply table = execute("-break-list");
    std::vector<core::Address> addresses;
    for (const MiValue& breakpoint : table.results["BreakpointTable"]["body"].items) {
        for (const MiValue& place : places_of(breakpoint)) addresses.push_back(place["addr"].address());
    }
    return addresses;
}

void MiClient::resume(std::string_view command) {
    if (auto stop = take_deferred_stop()) return put_back(std::move(*stop));
    execute(command);
}

std::optional<MiRecord> MiClient::next_record() {
    if (unasked_.empty()) {
        require_alive();
        return std::nullopt;
    }
    MiRecord record = std::move(unasked_.front());
    unasked_.pop_front();
    if (record.kind == Kind::execution) is_running_ = false;
    return record;
}

void MiClient::put_back(MiRecord stop) {
    unasked_.push_front(std::move(stop));
    is_running_ = true;
}

void MiClient::cancel_command() const { child_.signal(SIGINT); }

Reply MiClient::exchange(std::string_view command, Awaited awaited) {
    require_alive();
    log_.sent(command);
    reply_.emplace();
    awaited_ = awaited;
    watchdog_.saw_progress();
    core::write_all(commands_.writer.get(), fmt::format("{}{}\n", mi_token, command));
    while (!answer_) {
        require_alive();
        loop_.run_once();
    }
    return *std::exchange(answer_, std::nullopt);
}

void MiClient::read_output() {
    const auto bytes = core::read_some(output_.reader.get());
    if (!bytes) {
        reading_.reset();
        return;
    }
    watchdog_.saw_progress();
    log_.received(*bytes);
    for (MiRecord& record : parser_.feed(*bytes)) take(std::move(record));
}

void MiClient::take(MiRecord record) {
    // From gdb 15, these words are the only sign that the program has stopped.
    if (!reply_ && record.kind == Kind::console && record.text.starts_with("Command aborted, thread exited")) {
        record = {Kind::execution, false, "stopped", {.items = {{"reason", "thread-exited"}}}};
    }
    // gdb says "running" before it has put its breakpoints in, and if that fails it answers again, with no stop.
    if (!reply_ && awaited_ == Awaited::program && record.kind == Kind::result && record.text == "error") {
        record = {Kind::execution, false, "stopped", {.items = {{"reason", "not-resumed"}, record.results["msg"]}}};
    }
    const bool is_complaint = record.kind == Kind::log || record.kind == Kind::stray;
    if (is_complaint) {
        last_words_ += record.text;
        last_words_.erase(0, last_words_.size() - std::min(last_words_.size(), last_words_kept));
    }

    if (record.kind == Kind::execution) {
        if (record.text != "stopped") return;
        is_stop_due_ = false;
        awaited_ = reply_ ? awaited_ : Awaited::nothing;
        unasked_.push_back(std::move(record));
    } else if (!reply_) {
        if (is_complaint || record.text == "breakpoint-modified") unasked_.push_back(std::move(record));
    } else if (record.kind == Kind::notification) {
        reply_->notifications.push_back(std::move(record));
    } else if (record.kind != Kind::result) {
        reply_->output += record.text;
    } else if (record.has_token) {
        if (record.text == "error") reply_->error = record.results["msg"].text;
        if (record.text == "running") {
            is_running_ = true;
            last_words_.clear();
        }
        awaited_ = record.text == "running" ? Awaited::program : Awaited::nothing;
        reply_->results = std::move(record.results);
        answer_ = std::exchange(reply_, std::nullopt);
    }
}

void MiClient::watch_for_hang() {
    const bool is_overdue = is_stop_due_ && awaited_ != Awaited::nothing;
    is_hung_ = is_hung_ || watchdog_.is_hung(is_overdue ? Awaited::answer : awaited_);
    if (tracer_->has_died()) child_.signal(SIGKILL);  // It would wait for ever.
    // A child of the debugger can hold the pipe open after it.
    if (reading_ && child_.try_wait()) {
        read_output();
        reading_.reset();
    }
}

void MiClient::require_alive() {
    const std::string name = program().path.filename();
    constexpr std::string_view report_it = "run again with `--log FILE`, and attach that file to a bug report";
    const auto last_said = [this] {
        const std::string words = core::replace_all(std::string(core::trim(last_words_)), "\n", " ");
        return words.empty() ? words : "; it last said: " + words;
    };
    if (is_hung_) {
        throw DebuggerLost(
            core::error("debugger.hung", fmt::format("{} has stopped responding{}", name, last_said()),
                        fmt::format("if it is only slow, raise PYCUDADBG_DEBUGGER_TIMEOUT (now {} s); otherwise {}",
                                    settings_.patience.count(), report_it)));
    }
    if (reading_) return;
    const core::ExitStatus status = child_.kill_and_wait();
    const std::string ending = core::describe(status);
    if (status.signal == SIGKILL) last_words_.clear();  // They had nothing to do with it.
    throw DebuggerLost(
        core::error("debugger.died", fmt::format("{} {}{}", name, ending, last_said()), std::string(report_it)));
}

}  // namespace pycudadbg::gdb
