#pragma once

#include <vector>

#include "core/binary/device_module.hpp"

namespace pycudadbg::core {

struct NanOptions {
    bool finds_infinities = false;
    // By any tail of their paths. What is made while one of these is on the stack is no news.
    std::vector<SourceLine> allowed_lines{};
};

}  // namespace pycudadbg::core
