#include "core/ptrace/file_call_tracer.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "core/process/memory.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

constexpr int system_call_stop = SIGTRAP | 0x80;

class FileCallTracer {
public:
    explicit FileCallTracer(FileCallListener& listener) : listener_(listener) {}

    ExitStatus follow(pid_t root) {
        while (true) {
            int status = 0;
            const pid_t thread = checked(TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL)), "waitpid");
            if (WIFSTOPPED(status)) {
                on_stop(thread, WSTOPSIG(status), status >> 16);
                continue;
            }
            if (thread == root) return exit_status_of(status);
            substitutions_.erase(thread);
            listener_.forget(OsThreadId{thread});
        }
    }

private:
    struct Substitution {
        int argument = 0;
        unsigned long long original = 0;
    };

    void on_stop(pid_t thread, int signal, int event) {
        if (event == PTRACE_EVENT_SECCOMP) on_call(thread);
        if (event == PTRACE_EVENT_EXEC) listener_.forget(OsThreadId{thread});
        if (signal == system_call_stop) on_return(thread);

        const bool is_suspended = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
        const auto request = is_suspended                      ? PTRACE_LISTEN
                             : substitutions_.contains(thread) ? PTRACE_SYSCALL
                                                               : PTRACE_CONT;
        ptrace(request, thread, nullptr, long{event == 0 && signal != system_call_stop ? signal : 0});
    }

    void on_call(pid_t thread) {
        user_regs_struct registers{};
        if (ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0) return;
        for (const FileUse& use : files_used_by(OsThreadId{thread}, registers)) {
            const auto verdict = listener_.on_use(OsThreadId{thread}, use);
            if (verdict.error != 0) {
                processor::skip_system_call(registers, verdict.error);
            } else if (verdict.substitute.empty() || !substitute(thread, registers, use.argument, verdict.substitute)) {
                continue;
            }
            ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
            return;
        }
    }

    // The new path goes on the thread's stack, beyond what is in use.
    bool substitute(pid_t thread, user_regs_struct& registers, int argument, const Path& path) {
        const auto bytes = std::as_bytes(std::span(path.c_str(), path.native().size() + 1));
        const std::uint64_t stack = processor::registers_in(registers)[processor::stack_pointer];
        const Address place{stack - processor::red_zone_size - bytes.size()};
        if (!write_memory(ProcessId{thread}, place, bytes)) return false;
        substitutions_[thread] = {argument,
                                  std::exchange(processor::system_call_argument(registers, argument), place.value)};
        return true;
    }

    // Code relies on a system call to leave its arguments' registers as they were.
    void on_return(pid_t thread) {
        const auto made = substitutions_.extract(thread);
        user_regs_struct registers{};
        if (!made || ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0) return;
        processor::system_call_argument(registers, made.mapped().argument) = made.mapped().original;
        ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
    }

    FileCallListener& listener_;
    std::map<pid_t, Substitution> substitutions_;
};

class RefuseAll final : public FileCallListener {
public:
    Verdict on_use(OsThreadId /*thread*/, const FileUse& /*use*/) override { return {.error = EROFS}; }
    void forget(OsThreadId /*thread*/) override {}
};

}  // namespace

std::optional<ExitStatus> trace_file_calls(const std::function<void()>& body, FileCallListener& listener) {
    Pipe go_ahead;
    const pid_t child = checked(fork(), "fork");
    if (child == 0) {
        go_ahead.writer = {};
        if (!read_some(go_ahead.reader.get()) || !stop_at_file_calls()) _exit(EXIT_FAILURE);
        body();
        _exit(EXIT_SUCCESS);
    }
    // An interrupt reaches the whole group, and each process must be let to end in its own way.
    std::signal(SIGINT, SIG_IGN);
    constexpr long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                             PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    if (ptrace(PTRACE_SEIZE, child, nullptr, options) != 0) return std::nullopt;
    write_all(go_ahead.writer.get(), "!");
    return FileCallTracer(listener).follow(child);
}

bool can_trace_file_calls() {
    return holds_in_child([] {
        RefuseAll listener;
        const auto expect_refusal = [] {
            _exit(access("/", F_OK) != 0 && errno == EROFS ? EXIT_SUCCESS : EXIT_FAILURE);
        };
        const auto status = trace_file_calls(expect_refusal, listener);
        return status && status->code == EXIT_SUCCESS;
    });
}

}  // namespace pycudadbg::core
