// The runtime's side of the socket.
#pragma once

#include <span>
#include <string_view>

#include "runtime/shared/protocol.hpp"

namespace pycudadbg::runtime {

// Remembers the launcher's socket, which the program may later drop from its environment.
// False if this process was not started by a launcher.
bool find_launcher(const char* const* environment);

// Sends the report, waits for the answer and obeys it. False if this process is not debugged or the
// launcher is gone.
bool report(protocol::Topic topic, std::uint64_t address = 0, const char* library = "");
bool report(protocol::Report message, const char* library = "");

// The same, but the answer is the caller's to obey.
protocol::Answer offer(protocol::Topic topic, std::uint64_t address = 0);

// The agent's question. Gives the length of the answer, which is 0 if there is none.
std::size_t ask(std::string_view question, std::span<char> answer, protocol::Topic topic = protocol::Topic::agent_asks);

}  // namespace pycudadbg::runtime
