#pragma once

#include <variant>

#include "core/launch/wrapped_program.hpp"
#include "core/numbers/events.hpp"
#include "core/trace/calls.hpp"
#include "core/trace/overrides.hpp"

namespace pycudadbg::core {

struct TraceOptions {
    OverrideOptions overrides;
    std::vector<std::string> only;
    std::string timeline;
    std::string checksums;
    std::size_t rows_shown = 10;
    bool shows_calls = false;
};

using TraceEvent = std::variant<TracedCall, TraceSummary, ChecksumsSaved, Finding>;

// Runs the program with the interposer in it. Throws FatalError only before the program has started.
ExitStatus trace(const WrapperOptions& program, const TraceOptions& options,
                 const std::function<void(const TraceEvent&)>& listener);

}  // namespace pycudadbg::core
