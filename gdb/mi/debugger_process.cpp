#include "gdb/mi/debugger_process.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "core/ptrace/diagnosis.hpp"
#include "gdb/mi/leftovers.hpp"
#include "gdb/mi/release.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr std::chrono::seconds exit_grace{2};
constexpr std::string_view ready_mark = "ready to attach";

// The shell reads one line of the debugger's input.
std::vector<std::string> with_wait(std::vector<std::string> commands) {
    commands.push_back(fmt::format("shell echo {}; read line", ready_mark));
    return commands;
}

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

core::Path temporary_folder_of(const core::DebuggerProgram& program) {
    return program.environment.has("TMPDIR") ? program.environment.get("TMPDIR") : "/tmp";
}

}  // namespace

DebuggerProcess::DebuggerProcess(core::EventLoop& loop, const DebuggerSettings& settings, core::ProcessId target,
                                 ExchangeLog& log, const std::vector<std::string>& first_commands,
                                 std::shared_ptr<core::Tracer> tracer, bool waits)
    : loop_(loop),
      settings_(settings),
      log_(log),
      target_(target),
      tracer_(std::move(tracer)),
      child_(command_line(settings.program, *tracer_, target_, waits ? with_wait(first_commands) : first_commands),
             setup_for(settings, commands_, output_)),
      adoption_([this] {
          // gdb tries ptrace on a child of its own, which stays stopped if gdb is killed just then.
          killpg(core::number(child_.pid()), SIGKILL);
          child_.kill_and_wait();
          remove_leftovers(child_.pid(), temporary_folder_of(settings_.program));
          settings_.cleanup->release(child_.pid());
      }),
      watchdog_(child_.pid(), target_, settings.patience),
      is_waiting_(waits),
      reading_(loop.on_readable(output_.reader.get(), [this] { read_output(); })),
      ticking_(loop.every(Watchdog::period, [this] { watch_for_hang(); })) {
    settings_.cleanup->adopt(child_.pid(), temporary_folder_of(settings_.program));
    commands_.reader = {};
    output_.writer = {};
    if (target_ == core::no_process || waits) return;
    note_attach();
    require_attached();
}

void DebuggerProcess::attach_now() {
    while (!is_ready_ && !is_lost()) wait();
    is_waiting_ = false;
    last_words().clear();
    core::write_all(commands_.writer.get(), "\n");
    note_attach();
    require_attached();
}

void DebuggerProcess::attach(core::ProcessId target) {
    target_ = target;
    watchdog_ = {child_.pid(), target_, settings_.patience};
    note_attach();
    last_words() += try_execute(fmt::format("-target-attach {}", core::number(target_))).error.value_or("");
    require_attached();
}

void DebuggerProcess::note_attach() {
    log_.note(fmt::format("{} (process {}) attaches to process {}", program().path.string(), core::number(child_.pid()),
                          core::number(target_)));
}

void DebuggerProcess::require_attached() {
    if (!await_attach()) throw core::refused_attach(target_, core::trim(last_words()));
}

DebuggerProcess::~DebuggerProcess() {
    if (is_lost() || is_waiting_) return;
    // At the end of its input it detaches and tidies up. It is killed if that takes too long.
    commands_.writer = {};
    const auto wait_for_exit = [this] {
        loop_.run_until([this] { return !reading_; }, settings_.must_detach ? settings_.patience : exit_grace);
    };
    if (settings_.must_detach && target_ != core::no_process && (is_answering() || is_running())) {
        child_.signal(SIGCONT);
        make_debugger_let_go(target_, [&] {
            wait_for_exit();
            child_.kill_and_wait();
        });
    } else if (!is_answering()) {
        wait_for_exit();
    }
}

void DebuggerProcess::send(std::string_view command) {
    log_.sent(command);
    watchdog_.saw_progress();
    core::write_all(commands_.writer.get(), fmt::format("{}{}\n", mi_token, command));
}

void DebuggerProcess::read_output() {
    const auto bytes = core::read_some(output_.reader.get());
    if (!bytes) {
        reading_.reset();
        return;
    }
    watchdog_.saw_progress();
    log_.received(*bytes);
    receive(*bytes);
    is_ready_ = is_ready_ || (is_waiting_ && core::contains(last_words(), ready_mark));
}

void DebuggerProcess::watch_for_hang() {
    is_hung_ = is_hung_ || watchdog_.is_hung(awaited());
    if (tracer_->has_died()) child_.signal(SIGKILL);  // It would wait for ever.
    // A child of the debugger can hold the pipe open after it.
    if (reading_ && child_.try_wait()) {
        read_output();
        reading_.reset();
    }
}

void DebuggerProcess::require_alive() {
    const std::string name = program().path.filename();
    constexpr std::string_view report_it = "run again with `--log FILE`, and attach that file to a bug report";
    const auto last_said = [this] {
        const std::string words = core::replace_all(std::string(core::trim(last_words())), "\n", " ");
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
    if (status.signal == SIGKILL) last_words().clear();  // They had nothing to do with it.
    throw DebuggerLost(
        core::error("debugger.died", fmt::format("{} {}{}", name, ending, last_said()), std::string(report_it)));
}

}  // namespace pycudadbg::gdb
