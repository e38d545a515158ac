#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/doctor/checkup.hpp"
#include "core/process/child.hpp"
#include "core/ptrace/diagnosis.hpp"
#include "core/util/at_exit.hpp"

namespace pycudadbg::core {
namespace {

// Starts a process, and has its sibling attach to it, as a debugger would. Returns why that failed.
std::vector<Finding> try_attaching(bool admits_us) {
    const pid_t doctor = getpid();
    Pipe ready;
    const pid_t subject = checked(fork(), "fork");
    if (subject == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (admits_us) prctl(PR_SET_PTRACER, doctor);
        ready.writer = {};
        while (getppid() == doctor) pause();
        _exit(EXIT_SUCCESS);
    }
    const AtExit end_it([subject] {
        kill(subject, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(subject, nullptr, 0));
    });
    ready.writer = {};
    read_some(ready.reader.get());

    if (holds_in_child([subject] { return ptrace(PTRACE_SEIZE, subject, nullptr, nullptr) == 0; })) return {};
    auto causes = refused_attach(ProcessId{subject}, "a trial failed").findings();
    for (Finding& finding : causes)
        finding.cause.erase(0, finding.cause.find(": ") + 2);  // Its id means nothing to the user.
    return causes;
}

void add(std::vector<Finding>& findings, std::vector<Finding> causes, std::string_view verdict,
         Finding::Status status) {
    for (Finding& finding : causes) {
        finding.cause = fmt::format("{}: {}", verdict, finding.cause);
        finding.status = status;
        findings.push_back(std::move(finding));
    }
}

// They read the setting themselves, and refuse or ask for root whatever the kernel would allow.
Finding adapters_blocked(const TracerFacts& tracer) {
    const std::string cause = fmt::format(
        "VS Code's cppdbg and Nsight adapters will not attach without root, as kernel.yama.ptrace_scope is {}",
        tracer.yama_scope);
    const std::string remedy =
        "use their launch entries, or `pycudadbg attach`; or " + how_to_set_ptrace_scope(tracer.place, 0);
    return tracer.yama_scope == 1 ? warning("ptrace.yama-restricted", cause, remedy)
                                  : warning("ptrace.yama-admin-only", cause, remedy);
}

}  // namespace

std::vector<Finding> check_ptrace() {
    const TracerFacts tracer = TracerFacts::current();
    std::vector<Finding> findings;
    auto run_obstacles = tracer.sees_own_pids ? try_attaching(true) : obstacles_to_launch(tracer);
    if (!run_obstacles.empty()) {
        add(findings, std::move(run_obstacles), "neither `run` nor attaching will work", Finding::Status::error);
        return findings;
    }
    findings.push_back(ok("ptrace.ok", "`run` will work"));
    if (auto obstacles = try_attaching(false); !obstacles.empty()) {
        add(findings, std::move(obstacles), "attaching will not work, for pycudadbg or for VS Code's adapters",
            Finding::Status::warning);
    } else if (tracer.yama_scope != 0) {
        findings.push_back(ok("ptrace.ok", "attaching will work for pycudadbg, which has CAP_SYS_PTRACE"));
        findings.push_back(adapters_blocked(tracer));
    } else {
        findings.push_back(
            ok("ptrace.ok", fmt::format("attaching to {} processes will work, for pycudadbg and for VS Code's adapters",
                                        tracer.has_ptrace_capability ? "all" : "your own")));
    }
    return findings;
}

std::vector<Finding> check_ptrace(ProcessId pid) {
    try {
        require_attachable(pid);
    } catch (const Error& failure) {
        return failure.findings();
    }
    std::vector<Finding> findings = {ok("ptrace.ok", fmt::format("attaching to process {} will work", number(pid)))};
    if (const TracerFacts tracer = TracerFacts::current(); tracer.yama_scope != 0)
        findings.push_back(adapters_blocked(tracer));
    return findings;
}

}  // namespace pycudadbg::core
