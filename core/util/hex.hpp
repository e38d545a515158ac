#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>

#include "core/util/text.hpp"

namespace pycudadbg::core {

inline std::string in_hex(std::string_view bytes) {
    std::string hex;
    for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    return hex;
}

inline std::optional<std::string> from_hex(std::string_view hex) {
    std::string bytes;
    for (; hex.size() >= 2; hex.remove_prefix(2)) {
        const auto byte = parse_number<unsigned char>(hex.substr(0, 2), 16);
        if (!byte) return std::nullopt;
        bytes += static_cast<char>(*byte);
    }
    return hex.empty() ? std::optional(bytes) : std::nullopt;
}

}  // namespace pycudadbg::core
