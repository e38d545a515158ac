// Security modules and kinds of container, from the files that they leave in /proc and elsewhere.
#include <gtest/gtest.h>

#include <map>

#include "core/process/private_folder.hpp"
#include "core/ptrace/diagnosis.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

using Files = std::map<std::string, std::string>;

TracerFacts tracer_among(Files files, const std::vector<std::string_view>& variables = {}) {
    const PrivateFolder root;
    // Root with Docker's default capabilities.
    files.try_emplace("proc/self/status",
                      "Uid:\t0\t0\t0\t0\nGid:\t0\t0\t0\t0\nCapPrm:\t00000000a80425fb\nCapEff:\t00000000a80425fb\n");
    for (const auto& [name, content] : files) {
        std::filesystem::create_directories((root.path() / name).parent_path());
        write_file(root.path() / name, {content});
    }
    return TracerFacts::recorded_in(root.path(), Environment::from(variables));
}

Finding only_obstacle(const TracerFacts& tracer) {
    const auto found = obstacles_to_attach(tracer, {.credentials = tracer.credentials, .may_read = true});
    EXPECT_EQ(found.size(), 1);
    return found.at(0);
}

TEST(Doctor, TheFixFitsThePlace) {
    struct Case {
        Files files;
        std::vector<std::string_view> variables;
        const char* fix;
    };
    const std::vector<Case> cases = {
        {{},
         {},
         "`sudo sysctl kernel.yama.ptrace_scope=0` here (for good: `echo kernel.yama.ptrace_scope=0 | sudo tee"},
        {{{"proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n"}}, {}, "/etc/wsl.conf"},
        {{{".dockerenv", ""}, {"proc/sys/kernel/osrelease", "6.6-microsoft"}},
         {},
         "`docker run --cap-add=SYS_PTRACE`;"},
        {{{".dockerenv", ""}, {"etc/resolv.conf", "nameserver 127.0.0.11\n"}}, {}, "`cap_add: [SYS_PTRACE]`"},
        {{{".dockerenv", ""}}, {"REMOTE_CONTAINERS=true"}, "devcontainer.json"},
        {{{"run/.containerenv", ""}}, {}, "`podman run --cap-add=SYS_PTRACE`"},
        {{{"proc/self/cgroup", "0::/kubepods/burstable/pod1\n"}}, {}, "securityContext"},
        {{{".dockerenv", ""}}, {"KUBERNETES_SERVICE_HOST=api"}, "on the node"},
    };
    for (auto [files, variables, fix] : cases) {
        files["proc/sys/kernel/yama/ptrace_scope"] = "1\n";
        const Finding finding = only_obstacle(tracer_among(files, variables));
        EXPECT_EQ(finding.code, "ptrace.yama-restricted");
        EXPECT_TRUE(finding.remedy.starts_with("start the program with `pycudadbg run`"));
        EXPECT_TRUE(contains(finding.remedy, fix)) << finding.remedy;
    }
}

TEST(Doctor, AppArmorIsOnlyAGuess) {
    const Finding finding =
        only_obstacle(tracer_among({{".dockerenv", ""}, {"proc/self/attr/current", "docker-default (enforce)\n"}}));
    EXPECT_EQ(finding.code, "ptrace.security-module");
    EXPECT_EQ(finding.cause,
              "this is a guess: nothing else explains it, and AppArmor confines pycudadbg as docker-default (enforce)");
    EXPECT_TRUE(contains(finding.remedy, "apparmor=unconfined"));
}

TEST(Doctor, SelinuxsSwitchIsProof) {
    const Finding finding =
        only_obstacle(tracer_among({{"sys/fs/selinux/enforce", "1"},
                                    {"sys/fs/selinux/booleans/deny_ptrace", "1 1"},
                                    {"proc/self/attr/current", "unconfined_u:unconfined_r:unconfined_t:s0"}}));
    EXPECT_EQ(finding.code, "ptrace.security-module");
    EXPECT_EQ(finding.cause, "SELinux's deny_ptrace is on");
}

TEST(Doctor, AProfileThatOnlyComplainsIsNotBlamed) {
    EXPECT_EQ(only_obstacle(tracer_among({{"proc/self/attr/current", "mine (complain)\n"}})).code,
              "ptrace.unexplained");
}

}  // namespace
}  // namespace pycudadbg::core
