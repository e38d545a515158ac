// Preloaded into the debugger, not the program. Linux takes a thread's extended registers only whole, and gdb before 14
// writes only the part that it knows. With AMX a call in the program then fails half-way, and leaves that thread
// broken.
#include <dlfcn.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/arch/processor.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

const auto real_ptrace = reinterpret_cast<decltype(&ptrace)>(dlsym(RTLD_NEXT, "ptrace"));

long write_first_part(pid_t thread, void* register_set, const iovec& part) {
    std::array<char, 32768> registers;  // NOLINT(*-member-init): the kernel fills it.
    iovec whole{registers.data(), registers.size()};
    if (real_ptrace(PTRACE_GETREGSET, thread, register_set, &whole) != 0) return -1;
    std::memcpy(registers.data(), part.iov_base, std::min(part.iov_len, whole.iov_len));
    return real_ptrace(PTRACE_SETREGSET, thread, register_set, &whole);
}

}  // namespace

// libc declares it with `...`, which passes these four in the same way.
[[gnu::visibility("default")]] long trace(__ptrace_request request, pid_t thread, void* address,
                                          void* data) asm("ptrace");

long trace(__ptrace_request request, pid_t thread, void* address, void* data) {
    const long result = real_ptrace(request, thread, address, data);
    const bool was_too_short =
        request == PTRACE_SETREGSET && word(address) == processor::extended_registers && result != 0 && errno == EFAULT;
    return was_too_short ? write_first_part(thread, address, *static_cast<const iovec*>(data)) : result;
}

}  // namespace pycudadbg::runtime
