// Preloaded into the debugger, not the program. When the debugger attaches, it is the tracer that does, and from then
// on whatever only a tracer may do is passed to it. The debugger's own children stay its own.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

#include "runtime/arch/processor.hpp"
#include "runtime/shared/tracer_protocol.hpp"
#include "runtime/support/freestanding.hpp"

namespace pycudadbg::runtime {
namespace {

using namespace tracer_protocol;
using Bytes = std::span<std::byte>;

const auto real_ptrace = reinterpret_cast<decltype(&ptrace)>(dlsym(RTLD_NEXT, "ptrace"));
int tracer = -1;
Board* board = nullptr;

void disconnect() { close(std::exchange(tracer, -1)); }

// Sets errno, and cuts `room` down to what has come.
Reply ask(Request request, Bytes payload, Bytes& room, int descriptor = -1) {
    request.room = room.size();
    Reply reply;
    int received = -1;
    const ssize_t size =
        Envelope(request, payload).send(tracer, descriptor) ? Envelope(reply, room).receive(tracer, received) : -1;
    if (size < 0) _exit(EXIT_FAILURE);  // With the tracer, the program is out of reach too.
    room = room.first(size);
    if (received >= 0) reply.result = received;
    errno = reply.error;
    return reply;
}

Reply ask(Request request, const void* payload = nullptr, std::size_t size = 0, int descriptor = -1) {
    Bytes no_room;
    // NOLINTNEXTLINE(*-const-cast): it is only sent
    return ask(request, {static_cast<std::byte*>(const_cast<void*>(payload)), size}, no_room, descriptor);
}

void connect_to_tracer() {
    const char* path = std::getenv(socket_variable);
    if (tracer >= 0 || path == nullptr) return;
    sockaddr_un address{AF_UNIX, {}};
    std::strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    unsetenv(socket_variable);  // It serves one debugger, and not another that this one starts.
    tracer = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(tracer, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return disconnect();
    const int memory = static_cast<int>(ask({Call::open_board}).result);
    board = static_cast<Board*>(mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0));
    if (board == MAP_FAILED) _exit(EXIT_FAILURE);
    close(memory);
}

// For the thread on the board. It is stopped, so these can fail only if it has been killed, which a wait will tell.
std::optional<long> without_asking(Request request, void* data) {
    const auto copy = [](void* to, const void* from, std::size_t size) {
        std::memcpy(to, from, size);
        return 0L;
    };
    const auto tell = [&](Bytes payload) {
        request.wants_reply = false;
        return Envelope(request, payload).send(tracer) ? 0L : -1L;
    };
    errno = 0;
    switch (request.operation) {
        case PTRACE_GETREGS: return copy(data, &board->registers, sizeof board->registers);
        case PTRACE_GETSIGINFO: return copy(data, &board->signal, sizeof board->signal);
        case PTRACE_SETREGS:
            copy(&board->registers, data, sizeof board->registers);
            return tell({static_cast<std::byte*>(data), sizeof board->registers});
        case PTRACE_CONT:
        case PTRACE_SINGLESTEP: board->thread = 0; return tell({});
        case PTRACE_PEEKUSER:
            if (request.address == processor::watchpoint_status_offset) return board->watchpoint_status;
            return std::nullopt;
        default: board->thread = 0; return std::nullopt;
    }
}

long forward(__ptrace_request operation, pid_t thread, void* address, void* data) {
    const Request request{Call::ptrace, operation, thread, 0, std::uint64_t(word(address)), std::uint64_t(word(data))};
    if (const auto result = thread == board->thread ? without_asking(request, data) : std::nullopt) return *result;
    const auto write = [&](const void* from, std::size_t size) { return ask(request, from, size).result; };
    std::size_t size_read = 0;
    const auto read = [&](void* to, std::size_t size) {
        Bytes room(static_cast<std::byte*>(to), size);
        const long result = ask(request, {}, room).result;
        size_read = room.size();
        return result;
    };
    auto* const registers = static_cast<iovec*>(data);
    switch (operation) {
        case PTRACE_GETREGS: return read(data, sizeof(user_regs_struct));
        case PTRACE_SETREGS: return write(data, sizeof(user_regs_struct));
        case PTRACE_GETFPREGS: return read(data, sizeof(user_fpregs_struct));
        case PTRACE_SETFPREGS: return write(data, sizeof(user_fpregs_struct));
        case PTRACE_GETSIGINFO: return read(data, sizeof(siginfo_t));
        case PTRACE_SETSIGINFO: return write(data, sizeof(siginfo_t));
        case PTRACE_GETEVENTMSG: return read(data, sizeof(unsigned long));
        case PTRACE_GETREGSET:
            if (read(registers->iov_base, registers->iov_len) != 0) return -1;
            registers->iov_len = size_read;
            return 0;
        case PTRACE_SETREGSET: return write(registers->iov_base, registers->iov_len);
        default: return ask(request).result;
    }
}

long trace_anywhere(__ptrace_request operation, pid_t thread, void* address, void* data) {
    if (operation == PTRACE_ATTACH) connect_to_tracer();
    if (operation != PTRACE_ATTACH || tracer < 0) {
        const long result = real_ptrace(operation, thread, address, data);
        if (result != -1 || errno != ESRCH || tracer < 0) return result;
    }
    return forward(operation, thread, address, data);
}

// Linux takes a thread's extended registers only whole, and gdb before 14 writes only the part that it knows. With AMX
// a call in the program would fail half-way, and leave that thread broken.
long write_first_part(pid_t thread, void* register_set, const iovec& part) {
    std::array<char, largest_payload> registers;  // NOLINT(*-member-init): the kernel fills it.
    iovec whole{registers.data(), registers.size()};
    if (trace_anywhere(PTRACE_GETREGSET, thread, register_set, &whole) != 0) return -1;
    std::memcpy(registers.data(), part.iov_base, std::min(part.iov_len, whole.iov_len));
    return trace_anywhere(PTRACE_SETREGSET, thread, register_set, &whole);
}

pid_t wait_for_either(pid_t pid, int* status, int options) {
    const pid_t own = wait4(pid, status, options | WNOHANG, nullptr);
    if (own > 0 || (own == 0 && pid > 0)) return own;
    if (pid == -1 && board->events == board->events_when_none_was_left) return 0;
    const Reply reply = ask({Call::wait, options, pid});
    if (reply.result > 0 && status != nullptr) *status = reply.status;
    return std::max(own, static_cast<pid_t>(reply.result));
}

// gdb writes all its breakpoints again after each stop, so those that the tracer has heard of are remembered.
void note_breakpoint(int memory, off_t at) {
    static std::array<std::uint64_t, 65521> told{};
    unsigned char original = 0;
    if (pread(memory, &original, 1, at) != 1) return;
    Request request{.call = Call::note_breakpoint,
                    .address = static_cast<std::uint64_t>(at),
                    .data = original,
                    .wants_reply = false};
    const std::uint64_t key = request.address << 8U | original;
    if (std::exchange(told[request.address % told.size()], key) != key) Envelope(request, {}).send(tracer);
}

[[gnu::constructor]] void keep_connection_from_forks() { __register_atfork(nullptr, nullptr, disconnect, nullptr); }

}  // namespace

// libc declares it with `...`, which passes these four in the same way.
[[gnu::visibility("default")]] long trace(__ptrace_request operation, pid_t thread, void* address,
                                          void* data) asm("ptrace");
[[gnu::visibility("default")]] pid_t wait_for(pid_t pid, int* status, int options) asm("waitpid");
[[gnu::visibility("default")]] int open_file(const char* path, int flags, mode_t mode) asm("open");
[[gnu::visibility("default"), gnu::alias("open")]] int open_large_file(const char*, int, mode_t) asm("open64");
[[gnu::visibility("default")]] ssize_t write_at(int file, const char* bytes, size_t size, off_t at) asm("pwrite64");
[[gnu::visibility("default")]] int send_signal(pid_t pid, int signal) asm("kill");

long trace(__ptrace_request operation, pid_t thread, void* address, void* data) {
    const long result = trace_anywhere(operation, thread, address, data);
    const bool was_too_short = operation == PTRACE_SETREGSET && word(address) == processor::extended_registers &&
                               result != 0 && errno == EFAULT;
    return was_too_short ? write_first_part(thread, address, *static_cast<const iovec*>(data)) : result;
}

pid_t wait_for(pid_t pid, int* status, int options) {
    if (tracer < 0) return wait4(pid, status, options, nullptr);
    // It blocks only for a stop that is on its way, or for a shell command.
    for (useconds_t pause = 20;; pause = std::min(2 * pause, 2'000U)) {
        const pid_t changed = wait_for_either(pid, status, options);
        if (changed != 0 || (options & WNOHANG) != 0) return changed;
        usleep(pause);
    }
}

// Under Yama, only its tracer may open the memory of a new fork, which has a copy of the breakpoints.
int open_file(const char* path, int flags, mode_t mode) {
    const int file = openat(AT_FDCWD, path, flags, mode);
    if (file >= 0 || errno != EACCES || tracer < 0) return file;
    const std::string_view name(path);
    if (!name.starts_with("/proc/") || !name.ends_with("/mem")) return file;
    return static_cast<int>(ask({Call::open_memory, flags}, path, name.size()).result);
}

// We cancel a command with SIGINT. If a call in the program has begun just then, gdb would pass that on to the program.
int send_signal(pid_t pid, int signal) {
    if (signal == SIGINT && tracer >= 0 && pid != getpid()) return 0;
    return static_cast<int>(syscall(SYS_kill, pid, signal));
}

// Hardened kernels let only the tracer write to code.
ssize_t write_at(int file, const char* bytes, size_t size, off_t at) {
    if (tracer >= 0 && size == 1 && *bytes == processor::breakpoint_instruction) note_breakpoint(file, at);
    const ssize_t written = syscall(SYS_pwrite64, file, bytes, size, at);
    if (written >= 0 || errno != EIO || tracer < 0) return written;
    const Request request{.call = Call::write_memory, .address = static_cast<std::uint64_t>(at)};
    return ask(request, bytes, std::min(size, largest_payload), file).result;
}

}  // namespace pycudadbg::runtime
