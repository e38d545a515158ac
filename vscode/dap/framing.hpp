// The protocol's framing, with no I/O.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "vscode/config/jsonc.hpp"

namespace pycudadbg::vscode::dap {

inline constexpr std::size_t largest_message = 16U << 20U;

class FrameParser {
public:
    void feed(std::string_view bytes) { buffer_ += bytes; }

    // The next whole body, if it has come. Throws core::FatalError at a bad header, as nothing after that can be found.
    std::optional<std::string> next();

private:
    std::string buffer_;
};

// As core::parse_message, but it throws core::RequestError.
Json parse_message(std::string_view body);

std::string framed(const Json& message);

}  // namespace pycudadbg::vscode::dap
