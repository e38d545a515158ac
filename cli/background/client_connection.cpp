#include "cli/background/client_connection.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "cli/background/parts.hpp"

namespace pycudadbg::cli {
namespace {

constexpr std::chrono::seconds time_for_order{10};
constexpr std::chrono::minutes time_for_answer{1};

}  // namespace

ClientConnection::ClientConnection(core::EventLoop& loop, core::Descriptor socket, Listeners listeners)
    : loop_(loop),
      socket_(std::move(socket)),
      socket_for_writing_(fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0)),
      listeners_(std::move(listeners)),
      reading_(loop.on_readable(socket_.get(), [this] { read(); })) {
    if (!listeners_.on_order) return;
    patience_ = loop.every(time_for_order, [this] {
        read();  // It may be the job that was busy.
        if (patience_) refuse(bad_order("did not come whole"));
    });
}

// It reads on, so that the order of a client that has given up is dropped before anything is done for it.
void ClientConnection::read() {
    for (std::size_t size = 0; reading_ && size <= longest_order;) {
        const auto bytes = core::read_some(socket_.get());
        if (!bytes && listeners_.on_order) return refuse(bad_order("did not come whole"));
        if (!bytes) {
            reading_.reset();
            return listeners_.on_gone();
        }
        if (bytes->empty()) return;
        size += bytes->size();
        if (listeners_.on_order) take(*bytes);
    }
}

void ClientConnection::take(std::string_view bytes) try {
    if (!std::exchange(has_begun_, true) && !bytes.starts_with('{')) throw bad_order("is not a JSON object");
    const auto lines = lines_.feed(bytes);
    if (lines.empty()) return;
    if (!lines.front()) throw oversized_order();
    Order order = decode_order(*lines.front());
    patience_.reset();
    std::exchange(listeners_.on_order, nullptr)(std::move(order));
} catch (const core::RequestError& refused) {
    refuse(refused);
}

void ClientConnection::refuse(const core::Error& failure) {
    send({.parts = {part_for(failure.finding())}, .has_failed = true});
}

bool ClientConnection::send(const Answer& answer) {
    reading_.reset();
    patience_.reset();
    answer_ = encode(answer);
    const bool is_there = write();
    if (!is_there || bytes_sent_ == answer_.size()) {
        hang_up();
        return is_there;
    }
    writing_ = loop_.on_writable(socket_for_writing_.get(), [this] {
        if (!write() || bytes_sent_ == answer_.size()) hang_up();
    });
    patience_ = loop_.every(time_for_answer, [this] { hang_up(); });
    return true;
}

// The descriptors stay open, as a watch whose callback is running still has them.
void ClientConnection::hang_up() {
    writing_.reset();
    patience_.reset();
    answer_ = std::string();
    shutdown(socket_.get(), SHUT_RDWR);
}

bool ClientConnection::write() {
    const std::string_view rest = std::string_view(answer_).substr(bytes_sent_);
    const auto count = ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) bytes_sent_ += static_cast<std::size_t>(count);
    return count >= 0 || errno == EAGAIN;
}

}  // namespace pycudadbg::cli
