#pragma once

#include <functional>

#include "cli/background/protocol.hpp"
#include "core/process/event_loop.hpp"
#include "core/util/messages.hpp"

namespace pycudadbg::cli {

// A job's end of one exchange. No client can hold the job up, whatever it sends or leaves unread.
class ClientConnection {
public:
    // They are called from the event loop, and must not destroy the connection.
    struct Listeners {
        std::function<void(Order)> on_order;
        std::function<void()> on_gone;  // Before it was answered.
    };

    // With no `on_order`, its order is known already.
    ClientConnection(core::EventLoop& loop, core::Descriptor socket, Listeners listeners);

    // False if the client has gone.
    bool send(const Answer& answer);
    void refuse(const core::Error& failure);

    [[nodiscard]] bool is_sending() const { return writing_ != nullptr; }
    [[nodiscard]] bool is_over() const { return !reading_ && !writing_; }

private:
    void read();
    void take(std::string_view bytes);
    bool write();
    void hang_up();

    core::EventLoop& loop_;
    core::Descriptor socket_;
    core::Descriptor socket_for_writing_;  // A descriptor can have only one watch.
    Listeners listeners_;
    core::LineSplitter lines_{longest_order};
    bool has_begun_ = false;
    std::string answer_;
    std::size_t bytes_sent_ = 0;
    core::EventLoop::Watch reading_;
    core::EventLoop::Watch writing_;
    core::EventLoop::Watch patience_;
};

}  // namespace pycudadbg::cli
