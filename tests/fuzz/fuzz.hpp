// Each fuzzer defines `try_input`. A finding is a proper answer to bad input; any other exception is a fault.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "core/process/private_folder.hpp"
#include "core/util/files.hpp"

namespace pycudadbg::fuzz {

void try_input(std::string_view input);

inline void require(bool holds, const char* property) {
    if (holds) return;
    std::fprintf(stderr, "This does not hold: %s\n", property);
    std::abort();
}

inline void ignore_finding(const core::Finding& /*finding*/) {}

// For the readers that take a path.
inline core::Path as_file(std::string_view name, std::string_view content) {
    static const core::PrivateFolder folder;
    core::write_file(folder.path() / name, {content});
    return folder.path() / name;
}

}  // namespace pycudadbg::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming): a fuzzer is one file
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        pycudadbg::fuzz::try_input({reinterpret_cast<const char*>(data), size});
    } catch (const pycudadbg::core::Error& failure) {
        pycudadbg::fuzz::require(!failure.finding().cause.empty(), "a refusal gives its cause");
    }
    return 0;
}
