#include "core/doctor/ptrace.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <limits>

#include "core/process/proc.hpp"
#include "core/text.hpp"

namespace pycudadbg::core {
namespace {

// A pid that cannot exist gives ESRCH unless a filter answers first. A filter may also kill, so ask in a child.
bool is_ptrace_filtered() {
    const pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_PEEKDATA, std::numeric_limits<pid_t>::max(), nullptr, nullptr);
        _exit(errno == ESRCH ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = 0;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status != 0;
}

}  // namespace

PtracePolicy PtracePolicy::current() {
    const std::string scope = read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("");
    const auto capabilities = parse_number<std::uint64_t>(status_field(ProcessId{getpid()}, "CapEff"), 16);
    return {.yama_scope = parse_number<int>(trim(scope)).value_or(0),
            .has_capability = (capabilities.value_or(0) >> CAP_SYS_PTRACE & 1U) != 0};
}

std::optional<Finding> obstacle_to_launch(PtracePolicy policy) {
    if (policy.yama_scope >= 3) {
        return error("ptrace.yama-disabled",
                     "kernel.yama.ptrace_scope is 3, which forbids all debugging until a reboot",
                     "set it to 1 where it is configured (`grep -r ptrace_scope /etc/sysctl.*`), and reboot");
    }
    if (policy.yama_scope == 2 && !policy.has_capability) {
        return error("ptrace.yama-admin-only", "kernel.yama.ptrace_scope is 2, and this process lacks CAP_SYS_PTRACE",
                     "run `sudo sysctl kernel.yama.ptrace_scope=1`, or start the container with --cap-add=SYS_PTRACE");
    }
    return std::nullopt;
}

Finding explain_refused_attach(ProcessId pid, std::string_view debugger_message) {
    const std::string refused = fmt::format("cannot attach to process {}", number(pid));
    if (const int tracer = parse_number<int>(status_field(pid, "TracerPid")).value_or(0); tracer != 0) {
        return error("ptrace.already-traced",
                     fmt::format("{}: {} (process {}) is tracing it, and a process has only one tracer", refused,
                                 status_field(ProcessId{tracer}, "Name"), tracer),
                     "run pycudadbg outside that tool");
    }
    if (is_ptrace_filtered()) {
        return error("ptrace.seccomp", refused + ": a seccomp filter forbids ptrace",
                     "start the container with --cap-add=SYS_PTRACE, or with a seccomp profile that allows ptrace");
    }
    if (access(proc_path(pid, "exe").c_str(), F_OK) != 0 && errno == EACCES) {
        return error("ptrace.not-dumpable",
                     refused + ": it is not dumpable, as when its executable is unreadable or has extra privileges",
                     "use an interpreter that you may read, and that is not setuid and has no file capabilities");
    }
    return error("ptrace.unexplained", fmt::format("{}: {}", refused, debugger_message),
                 "AppArmor or SELinux may forbid it: look for denials in `sudo dmesg`");
}

}  // namespace pycudadbg::core
