// Unix sockets. Each function throws std::system_error.
#pragma once

#include <optional>

#include "core/util/files.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

enum class SocketKind { messages, stream };

Descriptor listen_at(const Path& path, SocketKind kind = SocketKind::messages);
Descriptor connect_to(const Path& path, SocketKind kind = SocketKind::messages);

// For a process and its fork.
struct SocketPair {
    explicit SocketPair(SocketKind kind);
    Descriptor near_end;
    Descriptor far_end;
};

struct Peer {
    Descriptor connection;
    ProcessId pid{};
    bool is_own_user = false;
};

// Nothing if the caller has gone.
std::optional<Peer> accept_any(const Descriptor& listener);
// Nothing if the caller is another user, or has gone.
std::optional<Peer> accept_own_user(const Descriptor& listener);

}  // namespace pycudadbg::core
