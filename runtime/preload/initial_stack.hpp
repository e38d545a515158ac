// What the kernel leaves after the environment of a new process. `environment` must be that very array.
#pragma once

#include <elf.h>

#include <cstdint>

namespace pycudadbg::runtime {

// As getauxval.
inline std::uint64_t auxiliary_value(char** environment, std::uint64_t type) {
    while (*environment != nullptr) ++environment;
    for (const auto* entry = reinterpret_cast<const Elf64_auxv_t*>(environment + 1); entry->a_type != AT_NULL;
         ++entry) {
        if (entry->a_type == type) return entry->a_un.a_val;
    }
    return 0;
}

// The path that was given to execve. Unlike argv[0] it needs no search, and unlike /proc/self/exe it
// keeps the name that tells clang++ from clang.
inline char* executed_path(char** environment) {
    return reinterpret_cast<char*>(auxiliary_value(environment, AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace pycudadbg::runtime
