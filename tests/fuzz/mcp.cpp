// What an assistant's client writes.
#include "cli/mcp/protocol.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace pycudadbg::fuzz {

void try_input(std::string_view input) {
    cli::mcp::Session session("fuzzer");
    for (const auto& line : core::LineSplitter(1000).feed(input)) {
        const auto action = session.take(line);
        if (const auto* reply = std::get_if<cli::mcp::Reply>(&action))
            require(reply->message.contains("result") != reply->message.contains("error"),
                    "a reply is one or the other");
        if (const auto* call = std::get_if<cli::mcp::ToolCall>(&action)) {
            require(!call->id.is_null(), "a call can be answered");
            for (const std::string& word : call->invocation.arguments)
                require(word.find('\0') == std::string::npos, "an argument arrives whole");
        }
    }
}

}  // namespace pycudadbg::fuzz
