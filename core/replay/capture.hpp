#pragma once

#include "core/launch/wrapped_program.hpp"
#include "core/replay/events.hpp"
#include "core/replay/launch_selector.hpp"

namespace pycudadbg::core {

struct CaptureOptions {
    LaunchSelector selector;
    Path folder;
};

// Runs the program, and saves the chosen launch. If it does not, that is an error among the events. Throws FatalError
// only before the program has started.
ExitStatus capture_launch(WrapperOptions program, const CaptureOptions& options, const ReplayListener& listener);

}  // namespace pycudadbg::core
