// What can be seen of whether we may trace a process, without stopping or disturbing it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "core/ptrace/place.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

struct Credentials {
    // Real, effective and saved.
    std::array<unsigned, 3> users{};
    std::array<unsigned, 3> groups{};
    std::uint64_t permitted_capabilities = 0;
};

struct TracerFacts {
    Credentials credentials;
    bool has_ptrace_capability = false;
    bool is_in_first_user_namespace = true;
    bool is_in_first_pid_namespace = true;
    bool sees_own_pids = true;   // False if /proc belongs to another pid namespace.
    bool is_filtered = false;    // By seccomp.
    int yama_scope = 0;          // 0 also where the kernel has no Yama.
    std::string security_label;  // Empty if AppArmor and SELinux do not confine us.
    bool is_selinux = false;
    bool selinux_denies_ptrace = false;
    Place place = Place::host;

    // `root` is "/", but for tests. That leaves out what only a system call can tell.
    static TracerFacts recorded_in(const Path& root, const Environment& environment);
    static TracerFacts current();
};

struct TraceeFacts {
    enum class Life { absent, hidden, zombie, headless, kernel_thread, alive };

    ProcessId pid{};
    Life life = Life::alive;
    std::optional<ProcessId> pid_here{};  // If it is absent, a process that has this id in its own namespace.
    Credentials credentials{};
    std::string tracer{};  // Empty if it has none.
    bool is_undumpable = false;
    bool has_other_user_namespace = false;

    // The kernel's own answers.
    bool may_read = false;    // /proc/PID/exe and the like, to which Yama does not apply.
    bool may_attach = false;  // Its memory, which needs all that attaching does, but for a free tracer slot.

    static TraceeFacts of(ProcessId pid);
};

}  // namespace pycudadbg::core
