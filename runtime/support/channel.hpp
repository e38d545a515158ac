// The runtime's side of the socket.
#pragma once

#include <span>
#include <string_view>

#include "runtime/shared/protocol.hpp"

namespace pycudadbg::runtime {

// Remembers the launcher's socket, which the program may later drop from its environment.
// False if this process was not started by a launcher.
bool find_launcher(const char* const* environment);

void turn_to_attached_launcher(std::string_view socket);
std::string_view launchers_socket();

// Sends the report, waits for the answer and obeys it. False if this process is not debugged or the
// launcher is gone.
bool report(protocol::Message message, const char* library = "");

// The same, but the answer is the caller's to obey.
protocol::Answer offer(protocol::Message message);

// For a message whose answer is a text. Gives the length of the answer, which is 0 if there is none.
std::size_t ask(protocol::Message message, std::span<char> answer);

// For a message whose answers are orders, each of which is replied to. It ends when the launcher hangs up.
class Conversation {
public:
    explicit Conversation(protocol::Message message, const char* library = "");
    Conversation(const Conversation&) = delete;
    Conversation& operator=(const Conversation&) = delete;
    ~Conversation();

    [[nodiscard]] bool has_socket() const { return connection_ >= 0; }

    // Gives the length, which is 0 at the end.
    [[nodiscard]] std::size_t hear(std::span<std::byte> answer) const;
    void say(std::span<const std::byte> reply) const;

private:
    long connection_;
    bool has_begun_;
};

inline protocol::Text text_at(std::string_view text) {
    return {reinterpret_cast<std::uint64_t>(text.data()), text.size()};
}

}  // namespace pycudadbg::runtime
