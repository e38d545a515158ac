#pragma once

#include <dlfcn.h>

namespace pycudadbg::runtime {

// The function of libc's that `function` stands in for.
template <auto function>
auto next(const char* name) {
    static void* found = nullptr;
    if (found == nullptr) found = dlsym(RTLD_NEXT, name);
    return reinterpret_cast<decltype(function)>(found);
}

}  // namespace pycudadbg::runtime
