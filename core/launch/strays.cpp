#include "core/launch/strays.hpp"

#include <csignal>
#include <set>

#include "core/launch/runtime_link.hpp"
#include "core/process/proc.hpp"

namespace pycudadbg::core {

void kill_stray_pythons(const PrivateFolder& folder) {
    std::set<ProcessId> killed;
    // Until a pass finds no more, as one may start another meanwhile. The second is for one that was in an exec.
    for (int clean_passes = 0; clean_passes < 2; ++clean_passes) {
        for (const ProcessId pid : all_processes()) {
            const bool is_stray = !killed.contains(pid) &&
                                  link_target(proc_path(pid, "exe")).filename().native().starts_with("python") &&
                                  is_inside(environment_of(pid).get(protocol::socket_variable), folder.path());
            if (!is_stray) continue;
            kill(number(pid), SIGKILL);
            killed.insert(pid);
            clean_passes = -1;
        }
    }
}

}  // namespace pycudadbg::core
