// What the debugger and the tracer say to each other. The tracer makes the debugger's ptrace calls for it, so that the
// program never runs with a breakpoint in it and nobody to catch that. See core/ptrace/tracer.hpp.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace pycudadbg::tracer_protocol {

inline constexpr const char* socket_variable = "PYCUDADBG_TRACER";
inline constexpr std::size_t largest_payload = 32768;  // The extended registers, with AMX and room to spare.

enum class Call : std::uint32_t {
    open_board,       // The reply carries the descriptor of a Board.
    ptrace,           // The payload is what `data` would point to.
    wait,             // It never blocks.
    open_memory,      // The payload is a path in /proc, and the reply carries the descriptor.
    write_memory,     // The request carries such a descriptor.
    note_breakpoint,  // One is about to be written at `address`, over the byte in `data`.
};

struct Request {
    Call call = Call::ptrace;
    int operation = 0;  // Of ptrace, or the options of waitpid or open.
    pid_t thread = 0;
    std::uint32_t room = 0;  // For the payload of the reply.
    std::uint64_t address = 0;
    std::uint64_t data = 0;
    bool wants_reply = true;
};

struct Reply {
    long result = 0;
    int error = 0;
    int status = 0;  // From waitpid.
};

// Shared memory, which spares most questions: gdb makes two dozen calls for each breakpoint whose condition is false.
struct Board {
    std::atomic<std::uint64_t> events = 1;
    std::uint64_t events_when_none_was_left = 0;

    // Of the thread whose stop the last wait gave, until that runs again. 0 if there is none.
    pid_t thread = 0;
    user_regs_struct registers{};
    siginfo_t signal{};
    long watchpoint_status = 0;
};

// Sends or receives one message, with at most one descriptor.
class Envelope {
public:
    template <class Header>
    Envelope(Header& header, std::span<std::byte> payload)
        : parts_{{{&header, sizeof header}, {payload.data(), payload.size()}}} {}

    bool send(int connection, int descriptor = -1) {
        msghdr message = described(descriptor >= 0);
        if (cmsghdr* control = CMSG_FIRSTHDR(&message)) {
            *control = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
            std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
        }
        return TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL)) > 0;
    }

    // Gives the size of the payload, which is negative if the other side has gone.
    ssize_t receive(int connection, int& descriptor) {
        msghdr message = described(true);
        const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC));
        if (const cmsghdr* control = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr)
            std::memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
        return size - static_cast<ssize_t>(parts_[0].iov_len);
    }

private:
    msghdr described(bool with_descriptor) {
        return {nullptr, 0, parts_.data(), parts_.size(), control_.data(), with_descriptor ? control_.size() : 0, 0};
    }

    std::array<iovec, 2> parts_;
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control_{};
};

}  // namespace pycudadbg::tracer_protocol
