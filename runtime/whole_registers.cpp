// Preloaded into the debugger, not the program. Linux takes a thread's extended registers only whole, and gdb before 14
// writes only the part that it knows. With AMX a call in the program then fails half-way, and leaves that thread
// broken.
#include <dlfcn.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstring>

#include "runtime/freestanding.hpp"
#include "runtime/processor.hpp"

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
}  // namespace pycudadbg::runtime

extern "C" [[gnu::visibility("default")]] long ptrace(__ptrace_request request, ...) noexcept {
    using namespace pycudadbg;
    va_list arguments;
    va_start(arguments, request);
    const auto thread = va_arg(arguments, pid_t);
    auto* address = va_arg(arguments, void*);
    auto* data = va_arg(arguments, void*);
    va_end(arguments);

    const long result = runtime::real_ptrace(request, thread, address, data);
    const bool was_too_short = request == PTRACE_SETREGSET && runtime::word(address) == processor::extended_registers &&
                               result != 0 && errno == EFAULT;
    return was_too_short ? runtime::write_first_part(thread, address, *static_cast<const iovec*>(data)) : result;
}
