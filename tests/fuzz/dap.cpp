// What an editor writes.
#include "tests/fuzz/fuzz.hpp"
#include "vscode/dap/framing.hpp"

namespace pycudadbg::fuzz {
namespace {

std::vector<std::string> bodies_in(std::string_view input, std::size_t chunk) {
    std::vector<std::string> bodies;
    vscode::dap::FrameParser parser;
    try {
        for (std::size_t at = 0; at < input.size(); at += chunk) {
            parser.feed(input.substr(at, chunk));
            while (auto body = parser.next()) bodies.push_back(std::move(*body));
        }
    } catch (const core::Error& failure) {
        bodies.emplace_back(failure.what());
    }
    return bodies;
}

}  // namespace

void try_input(std::string_view input) {
    const auto bodies = bodies_in(input, input.size());
    require(bodies == bodies_in(input, 7), "a split changes nothing");
    for (const std::string& body : bodies) {
        const auto message = vscode::dap::parse_message(body);
        const std::string sent = vscode::dap::framed(message);
        require(vscode::dap::parse_message(bodies_in(sent, sent.size()).at(0)) == message, "a message is read back");
    }
}

}  // namespace pycudadbg::fuzz
