#include "core/ptrace/facts.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <csignal>
#include <limits>

#include "core/process/child.hpp"
#include "core/process/proc.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

std::string first_line(const Path& file) {
    const std::string text = read_file(file).value_or("");
    return std::string(trim(text.substr(0, text.find_first_of(std::string_view("\n\0", 2)))));
}

std::array<unsigned, 3> three_ids(std::string_view field) {
    std::array<unsigned, 3> ids{};
    for (unsigned& id : ids) {
        const auto [word, rest] = split_word(field);
        id = parse_number<unsigned>(word).value_or(0);
        field = rest;
    }
    return ids;
}

Credentials credentials_in(std::string_view status) {
    return {three_ids(field_in(status, "Uid")), three_ids(field_in(status, "Gid")),
            parse_number<std::uint64_t>(field_in(status, "CapPrm"), 16).value_or(0)};
}

// A pid that cannot exist gives ESRCH unless a filter answers first. A filter may also kill.
bool is_ptrace_filtered() {
    return !holds_in_child([] {
        ptrace(PTRACE_PEEKDATA, std::numeric_limits<pid_t>::max(), nullptr, nullptr);
        return errno == ESRCH;
    });
}

// Asked from a child, as a debugger would be one: Yama lets us do more to our own children than it could.
// The file also needs its owner's rights, and the call can be filtered, so either will do.
bool may_read_memory(ProcessId pid) {
    const Path file = proc_path(pid, "mem");
    return holds_in_child([&] {
        char byte = 0;
        const iovec ours{&byte, 1};
        const iovec theirs{nullptr, 1};
        return open(file.c_str(), O_RDONLY) >= 0 || process_vm_readv(number(pid), &ours, 1, &theirs, 1, 0) >= 0 ||
               errno == EFAULT;
    });
}

std::string describe_tracer(ProcessId pid) {
    for (const OsThreadId id : threads_of(pid)) {
        const ProcessId thread{number(id)};
        if (const auto tracer = tracer_of(thread))
            return fmt::format("{} (process {})", status_field(*tracer, "Name"), number(process_of(*tracer)));
        if (status_field(thread, "State").starts_with('t')) return "a debugger outside this pid namespace";
    }
    return {};
}

std::optional<ProcessId> known_inside_as(ProcessId pid) {
    for (const ProcessId candidate : all_processes()) {
        const std::string ids = status_field(candidate, "NSpid");
        if (ids.ends_with(fmt::format("\t{}", number(pid))) && is_python(candidate)) return candidate;
    }
    return std::nullopt;
}

}  // namespace

TracerFacts TracerFacts::recorded_in(const Path& root, const Environment& environment) {
    constexpr std::string_view first_pid_namespace = "pid:[4026531836]";
    const Path self = root / "proc/self";
    const std::string status = read_file(self / "status").value_or("");
    TracerFacts facts;
    facts.credentials = credentials_in(status);
    facts.has_ptrace_capability =
        (parse_number<std::uint64_t>(field_in(status, "CapEff"), 16).value_or(0) >> CAP_SYS_PTRACE & 1U) != 0;
    facts.is_in_first_user_namespace =
        !is_file(self / "uid_map") || first_line(self / "uid_map").ends_with(" 4294967295");
    facts.is_in_first_pid_namespace = link_target(self / "ns/pid") == first_pid_namespace;
    facts.yama_scope = parse_number<int>(first_line(root / "proc/sys/kernel/yama/ptrace_scope")).value_or(0);
    facts.place = find_place(root, environment);

    const std::string label = first_line(self / "attr/current");
    facts.is_selinux = first_line(root / "sys/fs/selinux/enforce") == "1";
    facts.selinux_denies_ptrace =
        facts.is_selinux && first_line(root / "sys/fs/selinux/booleans/deny_ptrace").starts_with('1');
    if (facts.is_selinux || label.ends_with("(enforce)")) facts.security_label = label;
    return facts;
}

TracerFacts TracerFacts::current() {
    TracerFacts facts = recorded_in("/", Environment::current());
    facts.sees_own_pids = link_target("/proc/self") == std::to_string(getpid());
    facts.is_filtered = is_ptrace_filtered();
    return facts;
}

TraceeFacts TraceeFacts::of(ProcessId pid) {
    const auto status = read_file(proc_path(pid, "status"));
    if (!status) {
        if (kill(number(pid), 0) == 0 || errno == EPERM) return {pid, Life::hidden};
        return {pid, Life::absent, known_inside_as(pid)};
    }
    if (field_in(*status, "State").starts_with('Z'))
        return {pid, field_in(*status, "Threads") == "1" ? Life::zombie : Life::headless};
    if (field_in(*status, "VmSize").empty()) return {pid, Life::kernel_thread};

    TraceeFacts facts{.pid = pid, .credentials = credentials_in(*status), .tracer = describe_tracer(pid)};
    struct stat owner {};
    // The kernel gives such a process's files to root. For root's own that tells nothing.
    facts.is_undumpable =
        stat(proc_path(pid, "status").c_str(), &owner) == 0 && owner.st_uid != facts.credentials.users[1];
    facts.may_read = !link_target(proc_path(pid, "exe")).empty();
    facts.may_attach = may_read_memory(pid);
    facts.has_other_user_namespace = facts.may_read
                                         ? link_target(proc_path(pid, "ns/user")) != link_target("/proc/self/ns/user")
                                         : read_file(proc_path(pid, "uid_map")) != read_file("/proc/self/uid_map");
    return facts;
}

}  // namespace pycudadbg::core
