// The replays that need no debugger.
#pragma once

#include "core/replay/events.hpp"
#include "core/replay/replay.hpp"

namespace pycudadbg::core {

struct ReplayChecks {
    bool compares_output = false;
    bool sanitizes = false;
};

SanitizerVerdict read_sanitizers_verdict(std::string tool, std::string_view log);

// Says whether the launch has passed them. Fails with a finding if it could not be replayed.
bool check_replay(CapturePointer capture, const LaunchOptions& surroundings, ReplayChecks checks,
                  const ReplayListener& listener);

}  // namespace pycudadbg::core
