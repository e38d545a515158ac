#include "core/process/terminal_loan.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/process/signals.hpp"
#include "core/process/sockets.hpp"

namespace pycudadbg::core {
namespace {

using Streams = std::array<int, 3>;

// One byte, which is a signal's number or 0, and room for the streams.
struct Letter {
    Letter() = default;
    Letter(const Letter&) = delete;
    Letter& operator=(const Letter&) = delete;

    char signal = 0;
    iovec content{&signal, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Streams))> control{};
    msghdr message{nullptr, 0, &content, 1, control.data(), control.size(), 0};
};

}  // namespace

TerminalLoan::TerminalLoan(EventLoop& loop, std::function<void(int)> on_signal)
    : loop_(loop),
      on_signal_(std::move(on_signal)),
      listener_(listen_at(socket_)),
      watch_(loop.on_readable(listener_.get(), [this] { accept_lender(); })) {}

void TerminalLoan::accept_lender() {
    auto caller = accept_own_user(listener_);
    if (!caller) return;
    lender_ = std::move(caller->connection);
    watch_ = loop_.on_readable(lender_.get(), [this] { hear_lender(); });
    folder_.remove();
}

void TerminalLoan::hear_lender() {
    Letter letter;
    const auto size = recvmsg(lender_.get(), &letter.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) {
        watch_.reset();
        return on_signal_(SIGHUP);
    }
    if (letter.signal != 0) return on_signal_(letter.signal);
    const cmsghdr* header = CMSG_FIRSTHDR(&letter.message);
    if (header == nullptr || header->cmsg_len != CMSG_LEN(sizeof(Streams))) return;
    Streams streams{};
    std::memcpy(streams.data(), CMSG_DATA(header), sizeof streams);
    for (const int stream : streams) streams_.emplace_back(stream);
}

std::map<int, int> TerminalLoan::streams() const {
    std::map<int, int> streams;
    for (const Descriptor& stream : streams_) streams.emplace(streams.size(), stream.get());
    return streams;
}

void lend_terminal(const Path& socket) {
    const Descriptor borrower = connect_to(socket);
    EventLoop loop;
    const Signals signals(loop, {SIGINT, SIGQUIT, SIGWINCH}, [&](Signals::Signal signal) {
        const auto number = static_cast<char>(signal.number);
        send(borrower.get(), &number, 1, MSG_NOSIGNAL);
    });
    // Or the shell would take the terminal back while the program reads it.
    Signals::block({SIGTSTP});

    Letter letter;
    const Streams streams = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    cmsghdr* header = CMSG_FIRSTHDR(&letter.message);
    header->cmsg_len = CMSG_LEN(sizeof streams);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), streams.data(), sizeof streams);
    checked(static_cast<int>(sendmsg(borrower.get(), &letter.message, MSG_NOSIGNAL)), "sendmsg");

    bool has_ended = false;
    const auto watch = loop.on_readable(borrower.get(), [&] { has_ended = !read_some(borrower.get()); });
    while (!has_ended) loop.run_once();
}

}  // namespace pycudadbg::core
