#pragma once

#include <variant>

#include "core/crash/job_report.hpp"
#include "core/launch/invocation.hpp"
#include "core/launch/wrapped_program.hpp"
#include "core/numbers/options.hpp"

namespace pycudadbg::core {

struct CatchOptions {
    Path folder;
    std::vector<Path> symbol_files{};
    std::optional<std::chrono::milliseconds> hang_limit{};
    std::optional<NanOptions> nans{};
    Invocation invocation{};
    bool sanitizes = false;
    bool records_blocks = true;  // PyTorch's.
};

using CatchEvent = std::variant<IncidentShown, RanksCompared, Message, Finding>;
using CatchListener = std::function<void(const CatchEvent&)>;

// Runs the program, and reports what befalls it. Throws FatalError only before the program has started.
ExitStatus catch_incidents(const WrapperOptions& program, const CatchOptions& options, const CatchListener& listener);

}  // namespace pycudadbg::core
