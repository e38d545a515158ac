#include "core/ptrace/place.hpp"

#include <fmt/core.h>

#include "core/util/text.hpp"

namespace pycudadbg::core {

Place find_place(const Path& root, const Environment& environment) {
    const auto mentions = [&](const char* file, std::string_view text) {
        return contains(read_file(root / file).value_or(""), text);
    };
    if (environment.has("KUBERNETES_SERVICE_HOST") || is_folder(root / "var/run/secrets/kubernetes.io") ||
        mentions("proc/self/cgroup", "kubepods")) {
        return Place::kubernetes;
    }
    const bool is_podman = is_file(root / "run/.containerenv");
    if (is_podman || is_file(root / ".dockerenv") || mentions("proc/self/cgroup", "/docker/")) {
        for (const char* name : {"REMOTE_CONTAINERS", "CODESPACES", "DEVCONTAINER"}) {
            if (environment.has(name)) return Place::dev_container;
        }
        // Compose always makes a network of its own, and those have Docker's name server.
        return is_podman                                              ? Place::podman
               : mentions("etc/resolv.conf", "nameserver 127.0.0.11") ? Place::compose
                                                                      : Place::docker;
    }
    return mentions("proc/sys/kernel/osrelease", "icrosoft") ? Place::wsl : Place::host;
}

std::string how_to_get_ptrace_capability(Place place) {
    switch (place) {
        case Place::docker: return "start the container with `docker run --cap-add=SYS_PTRACE`";
        case Place::compose:
            return "add `cap_add: [SYS_PTRACE]` to the service in compose.yaml (or use `docker run "
                   "--cap-add=SYS_PTRACE`)";
        case Place::podman: return "start the container with `podman run --cap-add=SYS_PTRACE`";
        case Place::dev_container:
            return R"(add `"capAdd": ["SYS_PTRACE"]` to devcontainer.json, and rebuild the container)";
        case Place::kubernetes: return "give the container `securityContext: {capabilities: {add: [SYS_PTRACE]}}`";
        case Place::host:
        case Place::wsl: break;
    }
    return "run this one command with `sudo`";
}

std::string how_to_set_ptrace_scope(Place place, int scope) {
    const std::string_view where = place == Place::kubernetes ? "on the node"
                                   : is_container(place)      ? "on the host"
                                                              : "here";
    const std::string setting = fmt::format("kernel.yama.ptrace_scope={}", scope);
    const std::string for_good = place == Place::wsl
                                     ? fmt::format("`command = sysctl {}` under [boot] in /etc/wsl.conf", setting)
                                     : fmt::format("`echo {} | sudo tee /etc/sysctl.d/99-ptrace.conf`", setting);
    return fmt::format("run `sudo sysctl {}` {} (for good: {}), which lets any program {}", setting, where, for_good,
                       scope == 0 ? "read the memory of its user's other programs" : "debug its own children");
}

std::string how_to_lift_security_module(Place place, bool is_selinux) {
    if (is_selinux)
        return fmt::format("run `sudo setsebool deny_ptrace 0`{}, or see `sudo ausearch -m avc -ts recent`",
                           is_container(place) ? " on the host" : "");
    if (place == Place::kubernetes)
        return "give the container `securityContext: {appArmorProfile: {type: Unconfined}}`";
    if (is_container(place)) return "start the container with `--security-opt apparmor=unconfined`";
    return "see `sudo dmesg | grep apparmor`, and allow `ptrace` in the profile that it names";
}

}  // namespace pycudadbg::core
