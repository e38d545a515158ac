// What `trace --checksums` and `compare` have to show.
#pragma once

#include <cstdint>

#include "core/util/files.hpp"

namespace pycudadbg::core {

struct ChecksumsSaved {
    Path file;
    std::uint64_t operations = 0;
};

struct Comparison;

struct RunsCompared {
    const Comparison& comparison;
};

}  // namespace pycudadbg::core
