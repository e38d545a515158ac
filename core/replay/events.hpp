// What `capture` and the checks of `replay` tell their front end.
#pragma once

#include "core/build/events.hpp"
#include "core/replay/captured_launch.hpp"

namespace pycudadbg::core {

// Its reference holds only while the listener runs.
struct CaptureSaved {
    const CapturedLaunch& launch;
    Path folder;
};

// Between what the captured launch left in one buffer, and what a replay has.
struct BufferDifference {
    std::string name;  // "argument 2 (out)"
    Address start;
    std::optional<Allocation> allocation{};
    std::string type{};  // Of its elements. If that is not known it is empty, and they are bytes.
    std::uint64_t elements = 0;
    std::uint64_t count = 0;
    std::int64_t first = 0;  // Counted from where its argument points, or else from its start.
    std::string first_captured{};
    std::string first_replayed{};
    std::optional<double> largest{};  // Among those that are finite in both.
    std::uint64_t not_finite = 0;     // In one of the two, or both.
};

struct OutputCompared {
    std::vector<BufferDifference> differences;
    std::uint64_t bytes = 0;
};

struct SanitizerVerdict {
    std::string tool;
    std::uint64_t problems = 0;
    std::string report;  // Its own words.
};

using ReplayEvent = std::variant<CaptureSaved, OutputCompared, SanitizerVerdict, Message, ModuleTable, Finding>;
using ReplayListener = std::function<void(const ReplayEvent&)>;

}  // namespace pycudadbg::core
