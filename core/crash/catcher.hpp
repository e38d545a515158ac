#pragma once

#include <variant>

#include "core/crash/job_report.hpp"
#include "core/launch/wrapped_program.hpp"

namespace pycudadbg::core {

struct CatchOptions {
    Path folder;
    std::vector<Path> symbol_files{};
    std::optional<std::chrono::milliseconds> hang_limit{};
    std::string program_words{};  // What follows `capture` and its selector, to run the program as here. For a shell.
    Path program_folder{};
    bool sanitizes = false;
    bool records_blocks = true;  // PyTorch's.
};

using CatchEvent = std::variant<IncidentShown, RanksCompared, Finding>;
using CatchListener = std::function<void(const CatchEvent&)>;

// Runs the program, and reports what befalls it. Throws FatalError only before the program has started.
ExitStatus catch_incidents(const WrapperOptions& program, const CatchOptions& options, const CatchListener& listener);

}  // namespace pycudadbg::core
