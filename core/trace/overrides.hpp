#pragma once

#include <string>
#include <vector>

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::core {

// As the user spelled them.
struct OverrideOptions {
    std::vector<std::string> failures;    // FUNCTION[:N[+]][=ERROR]
    std::vector<std::string> attributes;  // ATTRIBUTE=VALUE
    std::string device_count;
    std::string device_memory;  // With K, M, G or T, which are powers of 1,024.
    std::string device_name;
    std::string library;
};

// Fails with a finding.
call_log::Overrides parse_overrides(const OverrideOptions& options);

}  // namespace pycudadbg::core
