#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace pycudadbg::core {

inline std::string in_hex(std::string_view bytes) {
    std::string hex;
    for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    return hex;
}

}  // namespace pycudadbg::core
