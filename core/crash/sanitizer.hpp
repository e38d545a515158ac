// NVIDIA's compute-sanitizer.
#pragma once

#include "core/crash/incident.hpp"
#include "core/launch/launch.hpp"

namespace pycudadbg::core {

// Fails with a finding if it is not installed.
void run_under_sanitizer(Launch& launch, const Path& log);

struct SanitizerLog {
    std::optional<KernelFault> first_fault;
    std::vector<std::string> complaints;  // Its own failures.
};

SanitizerLog parse_sanitizer_log(std::string_view text);

}  // namespace pycudadbg::core
