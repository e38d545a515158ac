// What a client sends to a background job, and what a job answers or leaves in its folder.
#include "cli/background/abridge.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace pycudadbg::fuzz {

void try_input(std::string_view input) {
    std::vector<cli::Part> parts;
    for (const auto kind : {cli::Part::Kind::output, cli::Part::Kind::stop, cli::Part::Kind::locals})
        parts.push_back({.kind = kind, .text = std::string(input), .stream = "stdout"});
    require(cli::render_answer(parts, true).text.size() < cli::longest_answer, "an answer fits");
    try {
        const cli::Order order = cli::decode_order(input);
        require(cli::decode_order(encode(order)) == order, "an order is read back");
    } catch (const core::RequestError&) {
        const cli::Answer answer = cli::decode_answer(input);
        require(encode(cli::decode_answer(encode(answer))) == encode(answer), "an answer is read back");
        cli::render_answer(answer.parts, true);
    }
}

}  // namespace pycudadbg::fuzz
