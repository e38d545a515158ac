#include "core/ptrace/diagnosis.hpp"

#include <fmt/core.h>
#include <pwd.h>

#include <algorithm>

#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Life = TraceeFacts::Life;

constexpr std::string_view use_run = "start the program with `pycudadbg run`, which needs no setting; or ";

std::string user_name(unsigned id) {
    const passwd* entry = getpwuid(id);
    return entry != nullptr ? entry->pw_name : fmt::format("#{}", id);
}

bool are_all(const std::array<unsigned, 3>& ids, unsigned id) { return std::ranges::count(ids, id) == 3; }

std::string ways_past_yama(const TracerFacts& tracer, int scope) {
    const std::string setting = how_to_set_ptrace_scope(tracer.place, scope);
    // In a container, capabilities reach root alone.
    const bool can_be_capable = !is_container(tracer.place) || tracer.credentials.users[0] == 0;
    return fmt::format("{}{}; or {}", how_to_get_ptrace_capability(tracer.place),
                       can_be_capable ? "" : ", and debug as root", setting);
}

Finding yama_disabled(const TracerFacts& tracer) {
    return error("ptrace.yama-disabled", "kernel.yama.ptrace_scope is 3, which forbids all debugging until a reboot",
                 fmt::format("{}set it to 1 in the file that `grep -r ptrace_scope /etc/sysctl.*` finds, and reboot",
                             is_container(tracer.place) ? "on the host, " : ""));
}

Finding yama_admin_only(const TracerFacts& tracer) {
    return error("ptrace.yama-admin-only", "kernel.yama.ptrace_scope is 2, and pycudadbg lacks CAP_SYS_PTRACE",
                 ways_past_yama(tracer, 1));
}

Finding seccomp(const TracerFacts& tracer) {
    return error("ptrace.seccomp", "a seccomp filter forbids ptrace",
                 is_container(tracer.place)
                     ? how_to_get_ptrace_capability(tracer.place) +
                           ", which also opens the default filter; a profile of your own must allow ptrace"
                     : "run pycudadbg outside the sandbox; for a systemd unit, add `SystemCallFilter=@debug`");
}

Finding foreign_proc() {
    return error("ptrace.pid-namespace", "/proc is that of another pid namespace, so its process ids are not ours",
                 "mount this namespace's own, with `mount -t proc proc /proc` or `unshare --mount-proc`");
}

Finding security_module(const TracerFacts& tracer) {
    return error("ptrace.security-module",
                 tracer.selinux_denies_ptrace
                     ? "SELinux's deny_ptrace is on"
                     : fmt::format("this is a guess: nothing else explains it, and {} confines pycudadbg as {}",
                                   tracer.is_selinux ? "SELinux" : "AppArmor", tracer.security_label),
                 how_to_lift_security_module(tracer.place, tracer.is_selinux));
}

Finding unexplained(const TracerFacts& tracer, std::string_view message) {
    if (!tracer.security_label.empty()) return security_module(tracer);
    return error("ptrace.unexplained", fmt::format("no known cause applies ({})", message),
                 "as a guess, a security module or a sandbox forbids it: look for denials in `sudo dmesg`");
}

// Follows the kernel's checks: ptrace_may_access, then the capability module, then Yama.
class Diagnosis {
public:
    Diagnosis(const TracerFacts& tracer, const TraceeFacts& tracee)
        : tracer_(tracer),
          tracee_(tracee),
          // Only a capability in another user namespace lets us read what is in it.
          is_capable_(tracee.has_other_user_namespace ? tracee.may_read : tracer.has_ptrace_capability) {}

    std::vector<Finding> run() {
        if (!tracer_.sees_own_pids) return {foreign_proc()};
        if (tracee_.life != Life::alive) return {lifeless()};
        if (!tracee_.may_attach) check_permission();
        if (tracer_.is_filtered) found_.push_back(seccomp(tracer_));
        if (!tracee_.tracer.empty()) {
            found_.push_back(error("ptrace.already-traced",
                                   fmt::format("{} is tracing it, and a process has only one tracer", tracee_.tracer),
                                   "detach that tool, or run pycudadbg outside it"));
        }
        return std::move(found_);
    }

private:
    [[nodiscard]] Finding lifeless() const {
        if (tracee_.life == Life::zombie) {
            return error("ptrace.zombie", "it is a zombie: it has ended, and its parent has not yet asked why",
                         "start the program again with `pycudadbg run`, to see how it ends");
        }
        if (tracee_.life == Life::headless) {
            return error(
                "ptrace.zombie",
                "its main thread has ended, and though others still run, that is the one that a debugger needs",
                "start the program with `pycudadbg run`, or keep its main thread waiting");
        }
        if (tracee_.life == Life::hidden) {
            return error("ptrace.different-user", "it is another user's, and /proc hides those (hidepid)",
                         "run pycudadbg as its user");
        }
        if (tracee_.life == Life::kernel_thread)
            return error("ptrace.no-such-process", "it is a thread of the kernel, not a program", "check the id");
        std::string remedy = "`pycudadbg attach` with no id lists the Python processes";
        if (tracee_.pid_here) {
            remedy =
                fmt::format("if that id is from inside a container, here the process is {}", number(*tracee_.pid_here));
        } else if (!tracer_.is_in_first_pid_namespace) {
            remedy += "; this is a pid namespace, in which ids from the host, as nvidia-smi shows them, mean nothing";
        }
        return error("ptrace.no-such-process", "there is no such process", remedy);
    }

    void check_permission() {
        if (!tracee_.may_read && !(is_capable_ && tracer_.is_in_first_user_namespace)) check_identity();
        if (tracer_.yama_scope >= 3) found_.push_back(yama_disabled(tracer_));
        if (tracer_.yama_scope == 2 && !is_capable_) found_.push_back(yama_admin_only(tracer_));
        if (tracer_.yama_scope == 1 && !is_capable_) {
            found_.push_back(error("ptrace.yama-restricted",
                                   "kernel.yama.ptrace_scope is 1, so a debugger may attach only to its own children, "
                                   "and to programs that admit it",
                                   std::string(use_run) + ways_past_yama(tracer_, 0)));
        }
        if (tracer_.selinux_denies_ptrace) found_.push_back(security_module(tracer_));
        if (found_.empty() && !tracer_.is_filtered) found_.push_back(unexplained(tracer_, "the kernel refuses"));
    }

    void check_identity() {
        const Credentials& ours = tracer_.credentials;
        const Credentials& theirs = tracee_.credentials;
        const bool is_same_user = are_all(theirs.users, ours.users[0]) && are_all(theirs.groups, ours.groups[0]);
        const bool has_more_capabilities = (theirs.permitted_capabilities & ~ours.permitted_capabilities) != 0;
        const std::string get_capability = how_to_get_ptrace_capability(tracer_.place);

        if (tracee_.has_other_user_namespace) return found_.push_back(other_user_namespace(""));
        if (!is_same_user) found_.push_back(different_user());
        if (is_same_user ? has_more_capabilities : ours.users[0] == 0) {
            found_.push_back(error("ptrace.missing-capability",
                                   is_same_user
                                       ? "it has capabilities that pycudadbg lacks, and pycudadbg lacks CAP_SYS_PTRACE"
                                       : "pycudadbg is root, but without CAP_SYS_PTRACE",
                                   is_container(tracer_.place) || ours.users[0] != 0
                                       ? get_capability
                                       : "run pycudadbg from a root shell that has not dropped that capability"));
        }
        if (tracee_.is_undumpable) return found_.push_back(not_dumpable(""));
        if (!found_.empty() || !tracer_.security_label.empty()) return;
        // Root's own processes hide this, and two namespaces can have the same map.
        if (theirs.users[1] == 0 && tracer_.is_in_first_user_namespace)
            found_.push_back(not_dumpable("this is a guess, as it runs as root: "));
        if (!tracer_.is_in_first_user_namespace) found_.push_back(other_user_namespace("this is a guess: "));
    }

    [[nodiscard]] Finding different_user() const {
        const Credentials& ours = tracer_.credentials;
        const Credentials& theirs = tracee_.credentials;
        const bool has_one_identity =
            are_all(theirs.users, theirs.users[0]) && are_all(theirs.groups, theirs.groups[0]);
        const std::string cause =
            are_all(theirs.users, ours.users[0])
                ? fmt::format("its group ids are {} (real, effective, saved), and ours is {}",
                              join(theirs.groups, ", "), ours.groups[0])
                : fmt::format("it runs as {} (user ids {}), and pycudadbg as {}", user_name(theirs.users[1]),
                              join(theirs.users, ", "), user_name(ours.users[0]));
        return error(
            "ptrace.different-user", cause,
            has_one_identity
                ? fmt::format(
                      "run pycudadbg as its user: `{}setpriv --reuid {} --regid {} --clear-groups pycudadbg attach {}`",
                      ours.users[0] == 0 ? "" : "sudo ", theirs.users[0], theirs.groups[0], number(tracee_.pid))
                : how_to_get_ptrace_capability(tracer_.place));
    }

    [[nodiscard]] Finding not_dumpable(std::string_view doubt) const {
        return error(
            "ptrace.not-dumpable",
            fmt::format("{}it is not dumpable: it has changed its user, has asked for that, or its executable is "
                        "unreadable or privileged",
                        doubt),
            fmt::format("have it call `ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)`, or use an ordinary interpreter; or {}",
                        how_to_get_ptrace_capability(tracer_.place)));
    }

    static Finding other_user_namespace(std::string_view doubt) {
        return error("ptrace.user-namespace",
                     fmt::format("{}it is in another user namespace, over which pycudadbg has no rights", doubt),
                     "run pycudadbg in the same container or sandbox, or on the host as the user who started that");
    }

    const TracerFacts& tracer_;
    const TraceeFacts& tracee_;
    bool is_capable_;
    std::vector<Finding> found_;
};

FatalError failure_to_attach(ProcessId pid, std::vector<Finding> causes) {
    for (Finding& finding : causes)
        finding.cause = fmt::format("cannot attach to process {}: {}", number(pid), finding.cause);
    return FatalError(std::move(causes));
}

}  // namespace

std::vector<Finding> obstacles_to_attach(const TracerFacts& tracer, const TraceeFacts& tracee) {
    return Diagnosis(tracer, tracee).run();
}

std::vector<Finding> obstacles_to_launch(const TracerFacts& tracer) {
    std::vector<Finding> found;
    if (!tracer.sees_own_pids) found.push_back(foreign_proc());
    if (tracer.yama_scope >= 3) found.push_back(yama_disabled(tracer));
    if (tracer.yama_scope == 2 && !tracer.has_ptrace_capability) found.push_back(yama_admin_only(tracer));
    if (tracer.is_filtered) found.push_back(seccomp(tracer));
    return found;
}

FatalError refused_attach(ProcessId pid, std::string_view message) {
    const TracerFacts tracer = TracerFacts::current();
    auto causes = obstacles_to_attach(tracer, TraceeFacts::of(pid));
    if (causes.empty()) causes.push_back(unexplained(tracer, message));
    return failure_to_attach(pid, std::move(causes));
}

void require_launchable() {
    if (auto obstacles = obstacles_to_launch(TracerFacts::current()); !obstacles.empty())
        throw FatalError(std::move(obstacles));
}

void require_attachable(ProcessId pid) {
    auto causes = obstacles_to_attach(TracerFacts::current(), TraceeFacts::of(pid));
    if (!causes.empty()) throw failure_to_attach(pid, std::move(causes));
}

}  // namespace pycudadbg::core
