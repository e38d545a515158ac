// The tracer's own program: see tracer.hpp. Its stdin is a pipe from the launcher, its stdout the socket to which
// debuggers connect, and its stderr the file that tells of a handover.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>

#include "core/process/sockets.hpp"
#include "core/ptrace/tracee.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {
namespace {

using namespace tracer_protocol;

constexpr int collection_period_ms = 5;

std::atomic<pid_t> debugger = 0;
Board* board = nullptr;

void wake_debugger(int signal) {
    const int error = errno;
    ++board->events;
    if (const pid_t pid = debugger) kill(pid, signal);
    errno = error;
}

Descriptor create_board() {
    Descriptor memory(checked(memfd_create("board", 0), "memfd_create"));
    checked(ftruncate(memory.get(), sizeof(Board)), "ftruncate");
    void* shared = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
    checked(shared == MAP_FAILED ? -1 : 0, "mmap");
    board = new (shared) Board;
    return memory;
}

// After each wait.
void update_board(const Reply& reply) {
    if (const auto thread = static_cast<pid_t>(reply.result); thread > 0) {
        const bool is_stopped = ptrace(PTRACE_GETREGS, thread, nullptr, &board->registers) == 0 &&
                                ptrace(PTRACE_GETSIGINFO, thread, nullptr, &board->signal) == 0;
        board->watchpoint_status = ptrace(PTRACE_PEEKUSER, thread, processor::watchpoint_status_offset, nullptr);
        board->thread = is_stopped ? thread : 0;
    }
    const std::uint64_t events = board->events;
    siginfo_t next{};
    const bool is_none_left = waitid(P_ALL, 0, &next, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && next.si_pid == 0;
    board->events_when_none_was_left = is_none_left ? events : 0;
}

void serve(Tracee& tracee, const Descriptor& connection, const Descriptor& board_memory) {
    board->thread = 0;
    board->events_when_none_was_left = 0;
    std::array<std::byte, largest_payload> buffer{};
    while (true) {
        Request request;
        int received = -1;
        const ssize_t size = Envelope(request, buffer).receive(connection.get(), received);
        if (size < 0) return;
        Descriptor file(received);
        auto payload = std::span(buffer).first(std::min<std::size_t>(size + request.room, buffer.size()));
        Reply reply;
        if (request.call == Call::ptrace) reply = tracee.trace(request, payload);
        if (request.call == Call::wait) update_board(reply = tracee.wait(request.thread, request.operation));
        if (request.call == Call::open_board) file = Descriptor(dup(board_memory.get()));
        if (request.call == Call::note_breakpoint)
            tracee.note_breakpoint({request.address}, static_cast<char>(request.data));
        if (request.call == Call::write_memory) {
            const Descriptor memory = std::exchange(file, {});
            reply = {pwrite(memory.get(), payload.data(), payload.size(), static_cast<off_t>(request.address)), EIO};
        }
        if (request.call == Call::open_memory) {
            const std::string path(reinterpret_cast<const char*>(payload.data()), payload.size());
            file = Descriptor(open(path.c_str(), request.operation & O_ACCMODE));
            reply = {file.get(), file ? 0 : errno};
        }
        if (request.wants_reply)
            Envelope(reply, payload.first(request.room == 0 ? 0 : payload.size())).send(connection.get(), file.get());
    }
}

// Nothing once the launcher has let go, or has died.
std::optional<Peer> await_debugger(Tracee& tracee, const Descriptor& listener, bool has_program) {
    std::array<pollfd, 2> sources{{{STDIN_FILENO, POLLIN, 0}, {listener.get(), POLLIN, 0}}};
    while (true) {
        tracee.collect_events();  // Or the program's parent would not hear of its end.
        poll(sources.data(), sources.size(), has_program ? collection_period_ms : -1);
        if (sources[0].revents != 0) return std::nullopt;
        if (sources[1].revents == 0) continue;
        if (auto peer = accept_own_user(listener)) return peer;
    }
}

void trace_for_debuggers() {
    const Descriptor board_memory = create_board();
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGCHLD);
    sigprocmask(SIG_SETMASK, &others, nullptr);
    std::signal(SIGCHLD, wake_debugger);

    const Descriptor listener(STDOUT_FILENO);
    Tracee tracee(Descriptor{STDERR_FILENO});
    for (bool has_program = false;; has_program = true) {
        const auto peer = await_debugger(tracee, listener, has_program);
        tracee.hold();
        if (!peer) return tracee.detach();
        debugger = number(peer->pid);
        serve(tracee, peer->connection, board_memory);
        debugger = 0;
    }
}

}  // namespace
}  // namespace pycudadbg::core

int main() { pycudadbg::core::trace_for_debuggers(); }  // NOLINT(bugprone-exception-escape): only if memory runs out
