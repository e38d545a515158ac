#include "core/process/sockets.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

namespace pycudadbg::core {
namespace {

int socket_type(SocketKind kind) { return (kind == SocketKind::stream ? SOCK_STREAM : SOCK_SEQPACKET) | SOCK_CLOEXEC; }

Descriptor socket_for(const Path& path, SocketKind kind, int (*operation)(int, const sockaddr*, socklen_t)) {
    Descriptor descriptor(checked(socket(AF_UNIX, socket_type(kind), 0), "socket"));
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    path.native().copy(address.sun_path, sizeof address.sun_path - 1);
    checked(operation(descriptor.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), path.c_str());
    return descriptor;
}

}  // namespace

Descriptor listen_at(const Path& path, SocketKind kind) {
    Descriptor listener = socket_for(path, kind, bind);
    checked(listen(listener.get(), SOMAXCONN), "listen");
    return listener;
}

Descriptor connect_to(const Path& path, SocketKind kind) { return socket_for(path, kind, connect); }

SocketPair::SocketPair(SocketKind kind) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, socket_type(kind), 0, ends.data()), "socketpair");
    near_end = Descriptor(ends[0]);
    far_end = Descriptor(ends[1]);
}

std::optional<Peer> accept_any(const Descriptor& listener) {
    Descriptor connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
    return Peer{std::move(connection), ProcessId{peer.pid}, peer.uid == geteuid()};
}

std::optional<Peer> accept_own_user(const Descriptor& listener) {
    auto peer = accept_any(listener);
    return peer && peer->is_own_user ? std::move(peer) : std::nullopt;
}

}  // namespace pycudadbg::core
