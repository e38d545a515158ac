#pragma once

#include <optional>

#include "core/build/project_build.hpp"
#include "core/build/shims.hpp"
#include "core/launch/load_check.hpp"
#include "core/launch/runtime_link.hpp"

namespace pycudadbg::core {

// Where a program is to build something for debugging, and what it must add to its environment for that.
struct RunTimeBuild {
    Path folder;
    std::vector<std::string> assignments;
};

// Makes a program load its project's debug build in place of the release one, unless that is stale.
class ModuleRedirect {
public:
    // With `rebuilds`, it first builds the project if need be, and has PyTorch's run-time builds shimmed.
    ModuleRedirect(BuildRequest request, bool rebuilds, PrivateFolder& folder, BuildListener listener);

    void inject_into(Environment& environment) const;

    // For a program that has this environment. Throws FatalError if the project cannot be written to.
    RunTimeBuild prepare_run_time_build(const Environment& environment);

    // Says what the program has loaded, and what it has compiled.
    void on_report(const RuntimeReport& report);
    void on_exit();

private:
    void build_first();
    void start_shims();
    void report_run_time_builds();
    void decide_on_use();

    BuildRequest request_;
    PrivateFolder& folder_;
    BuildListener listener_;
    Store store_;
    std::optional<Store::InUse> in_use_;
    std::optional<LoadCheck> load_check_;
    std::optional<Shims> run_time_shims_;
};

}  // namespace pycudadbg::core
