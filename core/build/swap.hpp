#pragma once

#include <optional>

#include "core/build/project_build.hpp"
#include "core/build/shims.hpp"

namespace pycudadbg::core {

// Makes a program load its project's debug build in place of the release one, unless that is stale.
class Swap {
public:
    // With `rebuilds`, it first builds the project if need be, and has PyTorch's run-time builds shimmed.
    Swap(BuildRequest request, bool rebuilds, PrivateFolder& folder, BuildListener listener);

    void inject_into(Environment& environment) const;

    // Says what the program has compiled since the last call.
    void report_run_time_builds();

private:
    void announce();

    BuildRequest request_;
    BuildListener listener_;
    Store store_;
    std::optional<Store::InUse> in_use_;
    std::optional<Shims> run_time_shims_;
};

}  // namespace pycudadbg::core
