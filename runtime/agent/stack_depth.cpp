#include "runtime/agent/stack_depth.hpp"

#include <pthread.h>

#include <cstdint>

// The runtime does not link to libc, but any Python has it.
#pragma weak pthread_self
#pragma weak pthread_getattr_np
#pragma weak pthread_attr_getstack
#pragma weak pthread_attr_destroy

namespace pycudadbg::runtime {
namespace {

constexpr std::uintptr_t never_deep = 1;

[[gnu::noinline]] std::uintptr_t find_depth_mark() {
    pthread_attr_t attributes;
    if (&pthread_getattr_np == nullptr || pthread_getattr_np(pthread_self(), &attributes) != 0) return never_deep;
    void* bottom = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return reinterpret_cast<std::uintptr_t>(bottom) + size - size / 8;
}

}  // namespace

bool is_deep_in_stack() {
    [[gnu::tls_model("initial-exec")]] static thread_local std::uintptr_t depth_mark = 0;
    if (depth_mark == 0) depth_mark = find_depth_mark();
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) < depth_mark;
}

}  // namespace pycudadbg::runtime
