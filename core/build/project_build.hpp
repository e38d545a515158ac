#pragma once

#include "core/build/events.hpp"
#include "core/build/store.hpp"
#include "core/process/environment.hpp"

namespace pycudadbg::core {

struct BuildRequest {
    Path project;
    Path python;
    Environment environment;
    BuildChoices choices{};
    std::function<bool()> is_cancelled = [] { return false; };  // It is asked now and then.
};

// Builds the project's wheel under the shims, in its .pycudadbg folder, and makes that the current debug
// build. If it throws FatalError, the last good build is still the current one.
DebugBuild build_project(const BuildRequest& request, const BuildListener& listener);

// Those that it has already keep their values.
Environment with_variables_of(const BuildChoices& choices, Environment environment);

// Does nothing if the current build is proved to be up to date. Otherwise builds as that one was built.
DebugBuild update_project(BuildRequest request, const BuildListener& listener);

}  // namespace pycudadbg::core
